package fakegoogle

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"strings"
	"time"
)

// NewKey returns a key file for a service account. The account's earlier key stops working.
func (s *Server) NewKey(email string) string {
	key, _ := rsa.GenerateKey(rand.Reader, 2048) // it fails only on a bad size
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys[email] = &key.PublicKey
	file, _ := json.Marshal(map[string]string{ //nolint:gosec // a fake's
		"type": "service_account", "client_email": email, "private_key_id": "1", "token_uri": "https://oauth2.googleapis.com/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})),
	})
	return string(file)
}

// RefreshToken is the one that a person's credentials file must have.
const RefreshToken = "1//fake-refresh-token" //nolint:gosec // a fake's

// serveToken gives Token for a person's refresh token, or for a JWT that a service account signed for this endpoint.
func (s *Server) serveToken(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	if jwt := s.readJWT(r.FormValue("assertion")); r.FormValue("refresh_token") == RefreshToken || jwt != nil &&
		jwt.Aud == "https://oauth2.googleapis.com/token" {
		writeJSON(w, http.StatusOK, map[string]any{"access_token": Token, "expires_in": 3599, "token_type": "Bearer"})
	} else {
		writeJSON(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant"})
	}
}

type claims struct {
	Iss, Sub, Aud, Scope string
	Exp                  int64
}

// readJWT returns nil unless the token is a current JWT that a service account signed for the cloud-platform scope.
func (s *Server) readJWT(token string) *claims {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return nil
	}
	var c claims
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	if json.Unmarshal(payload, &c) != nil {
		return nil
	}
	s.mu.Lock()
	key := s.keys[c.Iss]
	s.mu.Unlock()
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	if key == nil || rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) != nil || c.Exp <= time.Now().Unix() ||
		!strings.HasSuffix(c.Scope, "/auth/cloud-platform") {
		return nil
	}
	return &c
}

package fakegoogle

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The cluster, as Google's token exchange knows it.
const (
	Pool     = Project + ".svc.id.goog"
	Cluster  = "shop"
	provider = "https://container.googleapis.com/v1/projects/" + Project + "/locations/" + Region + "/clusters/" + Cluster
)

// serveExchange gives Token for a current token of a Kubernetes ServiceAccount that was made for Pool.
// It has no key of the cluster's, so it does not check the signature.
func (s *Server) serveExchange(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	var subject struct {
		Sub string
		Aud []string
		Exp int64
	}
	if parts := strings.Split(r.FormValue("subject_token"), "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &subject) // a bad one has no audience
	}
	isExchange := r.FormValue("grant_type") == "urn:ietf:params:oauth:grant-type:token-exchange" &&
		r.FormValue("subject_token_type") == "urn:ietf:params:oauth:token-type:jwt"
	isForPool := r.FormValue("audience") == "identitynamespace:"+Pool+":"+provider && slices.Contains(subject.Aud, Pool)
	isCurrentAccount := strings.HasPrefix(subject.Sub, "system:serviceaccount:") && subject.Exp > time.Now().Unix()
	if !isExchange || !isForPool || !isCurrentAccount {
		writeJSON(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant"})
		return
	}
	writeJSON(w, http.StatusOK, map[string]any{"access_token": Token, "expires_in": 3599, "token_type": "Bearer"})
}

// serveImpersonation lets whoever has Token act as any Google service account.
func (s *Server) serveImpersonation(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+Token || !strings.HasSuffix(r.PathValue("call"), ":generateAccessToken") {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	writeJSON(w, http.StatusOK, map[string]any{"accessToken": Token, "expireTime": time.Now().Add(time.Hour).Format(time.RFC3339)})
}

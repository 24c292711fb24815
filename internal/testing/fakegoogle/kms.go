package fakegoogle

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Key names a KMS key. Every name is a key here, and no two decrypt alike.
const Key = "projects/shop-prod/locations/global/keyRings/berglas/cryptoKeys/berglas-key"

func newGCM(key [32]byte) cipher.AEAD {
	block, _ := aes.NewCipher(key[:]) // 32 bytes are always a key
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	return gcm
}

// Encrypt is KMS's Encrypt.
func Encrypt(key string, plaintext, additionalData []byte) []byte {
	return newGCM(sha256.Sum256([]byte(key))).Seal(nil, nil, plaintext, additionalData)
}

// BerglasObject returns what berglas would store under an object's name. test/berglas checks that against berglas itself.
func BerglasObject(object, secret string) Object {
	var dataKey [32]byte
	_, _ = rand.Read(dataKey[:])
	encode := base64.StdEncoding.EncodeToString
	return Object{
		Metadata: map[string]string{"berglas-kms-key": Key},
		Body: []byte(encode(Encrypt(Key, dataKey[:], []byte(object))) + ":" +
			encode(newGCM(dataKey).Seal(nil, nil, []byte(secret), nil))),
	}
}

func (s *Server) serveDecrypt(w http.ResponseWriter, r *http.Request) {
	key, isDecrypt := strings.CutSuffix(r.PathValue("key"), ":decrypt")
	corrupt, err := s.begin(r.Context(), r.Header.Get("Authorization"), key)
	if err != nil {
		writeError(w, err)
		return
	}
	var req struct{ Ciphertext, AdditionalAuthenticatedData []byte }
	_ = json.NewDecoder(r.Body).Decode(&req) // what is missing fails to decrypt
	plaintext, err := newGCM(sha256.Sum256([]byte(key))).Open(nil, nil, req.Ciphertext, req.AdditionalAuthenticatedData)
	if err != nil || !isDecrypt {
		writeError(w, status.Error(codes.InvalidArgument, "Decryption failed: the ciphertext is invalid."))
		return
	}
	writeJSON(w, http.StatusOK, map[string]any{"plaintext": plaintext, "plaintextCrc32c": fmt.Sprint(checksum(plaintext, corrupt))})
}

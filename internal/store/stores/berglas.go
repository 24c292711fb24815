package stores

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/google"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/store"
)

const kmsHost = "cloudkms.googleapis.com"

var errNotBerglas = diag.Errorf(diag.SecretUnreadable, "the object was not written by berglas, or has been changed since").
	WithFix("write it again with berglas update")

// berglas reads berglas:// references: Cloud Storage objects that berglas encrypted with a Cloud KMS key.
type berglas struct{ session *google.Session }

// An object is one generation of what berglas stored.
type object struct {
	generation string
	key        string // the KMS key's resource name
	body       []byte
}

func (b berglas) Read(ctx context.Context, s reference.Secret) (store.Value, error) {
	o, err := b.download(ctx, s)
	if err != nil {
		return store.Value{}, err
	}
	data, err := b.open(ctx, o, s.Name)
	return store.Value{Data: data, Version: o.generation}, err
}

// open decrypts an object. Its body is two base64 texts with a colon between:
// a data key that KMS has encrypted, and the secret under that key.
func (b berglas) open(ctx context.Context, o object, name string) ([]byte, error) {
	first, second, _ := bytes.Cut(o.body, []byte(":"))
	wrappedKey, keyErr := base64.StdEncoding.AppendDecode(nil, first)
	sealed, sealedErr := base64.StdEncoding.AppendDecode(nil, second)
	if keyErr != nil || sealedErr != nil || len(sealed) == 0 {
		return nil, errNotBerglas
	}

	dataKey, err := b.decrypt(ctx, o.key, wrappedKey, name)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(dataKey)
	if err != nil {
		return nil, errNotBerglas
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block) // it takes the nonce from the front, where berglas puts it
	if err != nil {
		return nil, err
	}
	secret, err := gcm.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, errNotBerglas
	}
	return secret, nil
}

// download reads the metadata, and then the body of that same generation.
func (b berglas) download(ctx context.Context, s reference.Secret) (object, error) {
	query := url.Values{}
	if s.Version != reference.Latest {
		query.Set("generation", s.Version)
	}
	reply, err := b.get(ctx, s, query)
	if err != nil {
		return object{}, err
	}
	var attributes struct {
		Generation string            `json:"generation"`
		CRC32C     []byte            `json:"crc32c"`
		Metadata   map[string]string `json:"metadata"`
	}
	if json.Unmarshal(reply, &attributes) != nil {
		return object{}, corrupted("%s did not answer with an object", google.StorageHost)
	}
	o := object{generation: attributes.Generation, key: attributes.Metadata["berglas-kms-key"]}
	if !isKeyName(o.key) {
		return object{}, errNotBerglas
	}
	if o.body, err = b.get(ctx, s, url.Values{"alt": {"media"}, "generation": {o.generation}}); err != nil {
		return object{}, err
	}
	if len(attributes.CRC32C) == 4 && binary.BigEndian.Uint32(attributes.CRC32C) != checksum(o.body) {
		return object{}, errChecksum
	}
	return o, nil
}

func (b berglas) get(ctx context.Context, s reference.Secret, query url.Values) ([]byte, error) {
	reply, err := b.session.Call(ctx, google.StorageHost, google.ObjectPath(s.Bucket, s.Name)+"?"+query.Encode(), nil)
	refusal, refused := errors.AsType[*google.APIError](err)
	switch {
	case !refused:
		return reply, err
	case refusal.Code == codes.NotFound && query.Has("alt"):
		return nil, diag.Errorf(diag.SecretCorrupted, "the object was replaced while it was read")
	default:
		return nil, explain(b.session, s, refusal, "bucket, object and generation")
	}
}

// isKeyName guards a URL that carries our token: whoever wrote the object chose the name.
func isKeyName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:/"
	p := strings.Split(name, "/")
	return len(p) == 8 && p[0] == "projects" && p[2] == "locations" && p[4] == "keyRings" && p[6] == "cryptoKeys" &&
		strings.Trim(name, allowed) == "" && !strings.Contains(name, "..")
}

// decrypt has KMS unwrap a data key, which is bound to the object's name.
func (b berglas) decrypt(ctx context.Context, key string, wrappedKey []byte, name string) ([]byte, error) {
	request, err := json.Marshal(map[string][]byte{"ciphertext": wrappedKey, "additionalAuthenticatedData": []byte(name)})
	if err != nil {
		return nil, err
	}
	body, err := b.session.Call(ctx, kmsHost, "/v1/"+key+":decrypt", request)
	refusal, refused := errors.AsType[*google.APIError](err)
	switch {
	case refused && refusal.IsIAMDenial():
		return nil, b.session.Denied(refusal, func(member string) diag.Grant { return diag.KeyGrant(key, member) })
	case refused && (refusal.Code == codes.NotFound || refusal.Code == codes.InvalidArgument || refusal.Code == codes.FailedPrecondition):
		// Not SecretNotFound: the secret exists, so "optional" must not hide this.
		return nil, diag.Errorf(diag.SecretUnreadable, "its key cannot decrypt it (%s)", refusal.Message).
			WithFix("enable the key, or if the object was renamed write it again with berglas")
	case refused:
		return nil, b.session.Explain(refusal)
	case err != nil:
		return nil, err
	}
	var reply struct {
		Plaintext []byte  `json:"plaintext"`
		CRC32C    *uint32 `json:"plaintextCrc32c,string"`
	}
	if json.Unmarshal(body, &reply) != nil || reply.CRC32C != nil && *reply.CRC32C != checksum(reply.Plaintext) {
		return nil, errChecksum
	}
	return reply.Plaintext, nil
}

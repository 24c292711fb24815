package google

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/version"
)

// allRoots are the image's certificates, SSL_CERT_FILE among them, and Mozilla's. Go's own fallback to Mozilla's
// would not do: it turns off once the image has any certificate, and an app's SSL_CERT_FILE often holds only its company's.
var allRoots = sync.OnceValue(func() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	return withBuiltIn(pool, "")
})

// usualRoots are SSL_CERT_FILE and Google's own roots, which is all that most starts need.
// Parsing allRoots takes longer than a call to Google.
var usualRoots = sync.OnceValue(func() *x509.CertPool {
	pool := x509.NewCertPool()
	pem, _ := os.ReadFile(os.Getenv("SSL_CERT_FILE"))
	pool.AppendCertsFromPEM(pem)
	return withBuiltIn(pool, "Google Trust Services")
})

// withBuiltIn adds those of Mozilla's roots that have name in them.
func withBuiltIn(pool *x509.CertPool, name string) *x509.CertPool {
	for root := range bundle.Roots() {
		if !bytes.Contains(root.Certificate, []byte(name)) {
			continue
		}
		if cert, err := x509.ParseCertificate(root.Certificate); err == nil {
			pool.AddCertWithConstraint(cert, root.Constraint)
		}
	}
	return pool
}

func trusting(roots *x509.CertPool) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
}

// newHTTPClient returns the client for all but the metadata server and Secret Manager.
func newHTTPClient(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: config,
		// Each connection costs CPU and memory, in a container that may have little of either.
		MaxConnsPerHost:     16,
		MaxIdleConnsPerHost: 16,
	}}
}

// UserAgent names this release to Google.
func UserAgent() string { return "keyferry/" + version.String() }

// maxReplyBytes allows for a berglas object, which has no limit of its own, within a small container's memory.
const maxReplyBytes = 16 << 20

var errTooLarge = diag.Errorf(diag.SecretUnreadable, "it is over %d MiB, the most that the runner reads", maxReplyBytes>>20)

type response struct {
	status int
	server string // the header
	body   []byte
}

func send(client *http.Client, req *http.Request) (response, error) {
	req.Header.Set("User-Agent", UserAgent())
	res, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return response{}, failed.Err // the URL only adds length
	} else if err != nil {
		return response{}, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, maxReplyBytes+1))
	if len(body) > maxReplyBytes {
		return response{}, errTooLarge
	}
	return response{res.StatusCode, res.Header.Get("Server"), body}, err
}

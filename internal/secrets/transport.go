package secrets

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/keyferry/keyferry/internal/version"
)

// roots are the image's certificates, SSL_CERT_FILE among them, and Mozilla's.
// Go's own fallback would not do: it is off once the image has any certificate,
// and an app's SSL_CERT_FILE often holds only its company's.
var roots = sync.OnceValue(func() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for root := range bundle.Roots() {
		if cert, err := x509.ParseCertificate(root.Certificate); err == nil {
			pool.AddCertWithConstraint(cert, root.Constraint)
		}
	}
	return pool
})

func tlsConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots()}
}

// newHTTPClient returns the client for all but the metadata server and Secret Manager.
func newHTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: tlsConfig(),
		// Each connection costs CPU and memory, in a container that may have little of either.
		MaxConnsPerHost:     16,
		MaxIdleConnsPerHost: 16,
	}}
}

func userAgent() string { return "keyferry/" + version.String() }

// maxReplyBytes leaves room for a berglas object, which has no limit of its own, within a small container's memory.
const maxReplyBytes = 16 << 20

var errTooLarge = fmt.Errorf("it is over %d MiB, the most that the runner reads", maxReplyBytes>>20)

func send(client *http.Client, req *http.Request) (status int, body []byte, err error) {
	req.Header.Set("User-Agent", userAgent())
	res, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return 0, nil, failed.Err // the URL only adds length
	} else if err != nil {
		return 0, nil, err
	}
	defer res.Body.Close()
	body, err = io.ReadAll(io.LimitReader(res.Body, maxReplyBytes+1))
	if len(body) > maxReplyBytes {
		return 0, nil, errTooLarge
	}
	return res.StatusCode, body, err
}

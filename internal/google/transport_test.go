package google

import (
	"crypto/x509"
	"slices"
	"testing"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// Package runner tests a handshake that depends on the built-in roots.
func TestGooglesRootsAreBuiltIn(t *testing.T) {
	t.Setenv("SSL_CERT_FILE", "/absent")
	t.Setenv("SSL_CERT_DIR", t.TempDir())
	found := 0
	for root := range bundle.Roots() {
		cert, err := x509.ParseCertificate(root.Certificate)
		if err != nil || !slices.Contains(cert.Subject.Organization, "Google Trust Services LLC") {
			continue
		}
		found++
		if _, err := cert.Verify(x509.VerifyOptions{Roots: usualRoots(), CurrentTime: cert.NotBefore}); err != nil {
			t.Errorf("%s: %v", cert.Subject.CommonName, err)
		}
	}
	if found == 0 {
		t.Error("the bundle has no root of Google's")
	}
}

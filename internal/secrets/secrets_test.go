package secrets

import (
	"crypto/x509"
	"testing"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// Package runner tests this one as a whole, through the real program and the fake Google.

func TestPausesAreJitteredAndStartShort(t *testing.T) {
	seen := map[time.Duration]bool{}
	for range 100 {
		first, late := pause(0), pause(1000)
		seen[first] = true
		if first <= 0 || first > 200*time.Millisecond || late < time.Second || late > 3*time.Second {
			t.Fatalf("pauses of %s and %s", first, late)
		}
	}
	if len(seen) < 50 {
		t.Errorf("only %d different pauses", len(seen))
	}
}

func TestGooglesRootsAreBuiltIn(t *testing.T) {
	t.Setenv("SSL_CERT_FILE", "/absent")
	t.Setenv("SSL_CERT_DIR", t.TempDir())
	found := 0
	for root := range bundle.Roots() {
		cert, err := x509.ParseCertificate(root.Certificate)
		if err != nil || len(cert.Subject.Organization) == 0 || cert.Subject.Organization[0] != "Google Trust Services LLC" {
			continue
		}
		found++
		if _, err := cert.Verify(x509.VerifyOptions{Roots: roots(), CurrentTime: cert.NotBefore}); err != nil {
			t.Errorf("%s: %v", cert.Subject.CommonName, err)
		}
	}
	if found == 0 {
		t.Error("the bundle has no root of Google's")
	}
}

//go:build e2e

package syntax

import (
	"crypto/tls"
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/rendertest"
	"github.com/keyferry/keyferry/test/internal/harness"
)

func TestCertificateAndKeyInOneFile(t *testing.T) {
	t.Parallel()
	key, err := exec.CommandContext(t.Context(), "openssl", "genpkey", "-algorithm", "ed25519").Output()
	harness.Check(t, err)
	certificate := perFile(`openssl req -x509 -subj /CN=a -key "$f"`)(t, []string{string(key)})[0]
	secret, err := json.Marshal(map[string]string{"crt": certificate, "key": string(key)})
	harness.Check(t, err)

	for _, template := range []string{"@R?key=crt@\n@R?key=key@\n", "sm://p/s?key=crt\nsm://p/s?key=key"} {
		text, err := rendertest.Text("tls.pem", template, string(secret))
		harness.Check(t, err)
		if _, err := tls.X509KeyPair([]byte(text), []byte(text)); err != nil {
			t.Errorf("%q: %v", template, err)
		}
	}
}

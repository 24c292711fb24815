//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/internal/testing/testcert"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// The Makefile installs this.
const postgresTool = "postgresql-18.6"

// withHostPrograms fills in the mounts that let testdata/modes.yaml run the host's programs.
func withHostPrograms(manifests string) string {
	libraries, _ := filepath.Glob("/lib*")
	var volumes, mounts []string
	for i, path := range append(libraries, "/usr", "/etc/passwd", "/etc/group", os.Getenv("KEYFERRY_TOOLS")) {
		volumes = append(volumes, fmt.Sprintf("{name: host-%d, hostPath: {path: %q}}", i, path))
		mounts = append(mounts, fmt.Sprintf("{name: host-%d, mountPath: %q, readOnly: true}", i, path))
	}
	return strings.NewReplacer("HOST_VOLUMES", strings.Join(volumes, ", "), "HOST_MOUNTS", strings.Join(mounts, ", "),
		"POSTGRES", harness.Tool(postgresTool, "")).Replace(manifests)
}

// OpenSSH and PostgreSQL judge a key by its owner and its mode, and an entrypoint may drop root before it reads a file.
func TestRealProgramsTakeTheModesOfCopies(t *testing.T) {
	t.Parallel()
	cert := testcert.New("db.test")
	google.Set("shop-prod/private-key", string(cert.KeyPEM))
	pod := withHostPrograms(string(harness.ReadFile(t, "test/e2e/testdata/modes.yaml")))
	for via, values := range map[route][2]string{
		viaNothing: {string(cert.KeyPEM), password},
		viaServer:  {"sm://shop-prod/private-key", "sm://shop-prod/db"},
	} {
		ns := newNamespace(t, via, auto)
		ns.apply(string(podtest.JSON(podtest.Object{"apiVersion": "v1", "kind": "Secret", "metadata": podtest.Object{"name": "keys"},
			"stringData": podtest.Object{"key": values[0], "db": values[1], "crt": string(cert.PEM)}})))
		ns.apply(pod)
		harness.Contains(t, ns.outcome(), "Succeeded", "\necdsa-sha2-", "\nssl is t\n", "\nnobody reads "+password)
	}
}

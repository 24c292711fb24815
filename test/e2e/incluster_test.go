//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/testcert"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// The image that the real Dockerfile builds is here both the webhook and the runner.
func TestInCluster(t *testing.T) {
	t.Parallel()
	overlay, cert := t.TempDir(), testcert.New("keyferry.keyferry.svc")
	harness.Check(t, os.CopyFS(filepath.Join(overlay, "base"), os.DirFS(filepath.Join(harness.Root(), "deploy/in-cluster"))))
	for name, content := range map[string][]byte{
		"kustomization.yaml": []byte("resources: [base]\nimages: [{name: keyferry-image, newName: " + registryHost + "/keyferry, newTag: test}]\n"),
		"tls.crt":            cert.PEM,
		"tls.key":            cert.KeyPEM,
	} {
		harness.Check(t, os.WriteFile(filepath.Join(overlay, name), content, 0o600))
	}

	// The webhook is registered before it runs, with no matchConditions. Its own Pods start only because their namespace is left out.
	harness.Check(t, registerAs(viaImage, "--service=keyferry/keyferry", "--ca-bundle="+overlay+"/tls.crt", "--kube-version=1.27"))
	own := namespace{t, "keyferry"}
	own.kubectl("create", "namespace", own.name, "--save-config")
	own.kubectl("label", "namespace", own.name, "via="+string(viaImage))
	own.kubectl("create", "secret", "tls", "keyferry-tls", "--cert="+overlay+"/tls.crt", "--key="+overlay+"/tls.key")
	if out := own.kubectl("apply", "--kustomize", overlay); strings.Contains(out, "Warning") {
		t.Error(out)
	}
	own.kubectl("wait", "poddisruptionbudget/keyferry", "--for=jsonpath={.status.currentHealthy}=2", "--timeout=2m")
	harness.Contains(t, own.kubectl("logs", "deployment/keyferry"), `"version":"v0.0.0-e2e"`)

	ns := newNamespace(t, viaImage, nil)
	ns.await("the Service's endpoints", func() bool {
		_, err := ns.try(podWith("sm://shop-prod/db"), "apply", "-f", "-")
		return err == nil
	})
	harness.Contains(t, ns.outcome(), "started with "+password)
}

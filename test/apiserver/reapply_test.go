//go:build e2e

package apiserver

import (
	"strings"
	"testing"

	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

func TestSecondApplyOfABarePod(t *testing.T) {
	t.Parallel()
	k := start(t, cluster.Version)
	k.apply(k.manifest(k.serve(newHandler())))
	k.eventually(k.create(pods, []byte(`{"metadata": {"name": "a"},
		"spec": {"containers": [{"name": "a", "image": "a", "command": ["$(sm://p/s)"]}]}}`)), runner)

	stored := func() string {
		return k.kubectl("", "get", "pod", "web", "-n", "shop",
			`-o=jsonpath={.spec}{.metadata.annotations.cluster-autoscaler\.kubernetes\.io/*}`)
	}
	example := string(harness.ReadFile(t, "examples/pod.yaml"))
	for _, manifest := range []string{string(harness.ReadFile(t, "test/apiserver/testdata/everything.yaml")), example} {
		for _, how := range []string{"--server-side=true", "--server-side=false"} {
			k.kubectl("", "delete", "pods", "--all", "-n", "shop")
			k.kubectl(manifest, "apply", how, "-n", "shop", "-f", "-")
			first := stored()
			for range 2 {
				k.kubectl(manifest, "apply", how, "-n", "shop", "-f", "-")
			}
			if again := stored(); again != first || !strings.Contains(first, runner) {
				t.Errorf("%s:\n%s\nbecame\n%s", how, first, again)
			}
		}
	}

	// What may change still does, and what may not is still refused.
	k.kubectl(strings.Replace(example, "busybox:1.37", "busybox:1.38", 1), "apply", "-n", "shop", "-f", "-")
	harness.Contains(t, stored(), "busybox:1.38", runner)
	out, _ := k.Kubectl(strings.Replace(example, "echo", "printf", 1), "apply", "-n", "shop", "-f", "-")
	harness.Contains(t, out, "pod updates may not change fields")

	k.apply(k.manifest("https://127.0.0.1:" + harness.FreePort()))
	k.eventually(k.create(pods, []byte(`{"metadata": {"name": "a", "annotations": {"keyferry/wrap": "*"}}}`)), "connection refused")
	k.kubectl("", "label", "pod", "web", "-n", "shop", "tier=front")
	k.kubectl("", "set", "image", "pod/web", "-n", "shop", "web=busybox:1.39")
}

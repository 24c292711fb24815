//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/fakegoogle"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// keyferry returns a command that runs the CLI for this namespace.
func (ns namespace) keyferry(args ...string) *exec.Cmd {
	return cli(append(args, "--namespace="+ns.name)...)
}

func (ns namespace) awaitNoPods() {
	ns.Helper()
	ns.await("the Pod to go", func() bool { return ns.kubectl("get", "pods", "--output=name") == "" })
}

func TestDoctorRunsARealPod(t *testing.T) {
	t.Parallel()
	google.Put("shop-prod/ungranted", fakegoogle.Secret{Denied: true})
	google.Set("shop-prod/binary", "\x00"+password)
	for name, c := range map[string]struct {
		later, secret, account string
		want                   []string
	}{
		"well":                 {want: []string{"ok    the Pod has a Google identity", "ok    the Pod may read the secret", "exit 0"}},
		"no ServiceAccount":    {account: "absent", want: []string{"FAIL  a real Pod is created", `"absent" not found`}},
		"no image":             {later: "no-image", want: []string{"FAIL  a node pulls", "roles/artifactregistry.reader"}},
		"no metadata server":   {later: "no-metadata", want: []string{"FAIL  the Pod has a Google identity", "[token-unavailable]"}},
		"no Workload Identity": {later: "node-token", want: []string{"FAIL  the Pod has a Google identity", "GKE_METADATA"}},
		"the node's grant":     {later: "node-grant", want: []string{"warn  the Pod uses its node's", "ok    the Pod may read"}},
		"no egress":            {later: "no-egress", want: []string{"FAIL  the Pod reaches Google", "allow egress to secretmanager.googleapis.com"}},
		"no grant":             {secret: "sm://shop-prod/ungranted", account: "web", want: []string{"FAIL  the Pod may read the secret", "add-iam-policy-binding ungranted", "/sa/web"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := newNamespace(t, viaServer, map[string]string{"later": c.later, "pod-security.kubernetes.io/enforce": "restricted"})
			ns.kubectl("create", "serviceaccount", "web")
			cmd := ns.keyferry("doctor", "--secret="+cmp.Or(c.secret, "sm://shop-prod/binary#1"), "--service-account="+c.account)
			text, _ := cmd.CombinedOutput()
			out := fmt.Sprint(string(text), "exit ", cmd.ProcessState.ExitCode())
			if harness.Contains(t, out, c.want...); strings.Contains(out, "w0rd") || strings.Count(out, "FAIL") != cmd.ProcessState.ExitCode() {
				t.Errorf("want no secret, and a failure only with exit code 1:\n%s", out)
			}
			ns.awaitNoPods()
		})
	}
}

func TestInterruptedDoctorRemovesItsPod(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t, viaServer, nil)
	cmd := ns.keyferry("doctor", "--secret=sm://shop-prod/stalled")
	harness.Check(t, cmd.Start())
	ns.await("the Pod", func() bool { return ns.kubectl("get", "pods", "--output=name") != "" })
	harness.Check(t, cmd.Process.Signal(os.Interrupt))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 2 {
		t.Error(cmd.ProcessState)
	}
	ns.awaitNoPods()
}

package runner

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestScriptGetsItsSecretUnseen(t *testing.T) {
	const secret = marker + ` "pa$word' $(echo run)`
	const script = `printf '%s|' "$(sm://p/s)" $(sm://p/absent?optional=true) "$1"; cat /proc/$$/cmdline; env; exit`
	c := newContainer(t).installed()
	c.google.Set("p/s", secret)
	stdout, _ := c.with("--container=web").start("sh", "-xc", "set +x; "+script, "sh", "a b").wait(0)
	rest, found := strings.CutPrefix(stdout, secret+"|a b|")
	if !found || strings.Contains(rest, marker) || strings.Contains(rest, "\nKEYFERRY_EXPAND_") {
		t.Errorf("the script prints %q", stdout)
	}
}

func TestScriptKeepsItsProcessAndLineNumbers(t *testing.T) {
	c := newContainer(t)
	p := c.start("bash", "-c", ": $(sm://shop-prod/db)\necho $LINENO; sh -c 'echo $$'")
	if stdout, _ := p.wait(0); stdout != "2\n"+strconv.Itoa(p.cmd.Process.Pid)+"\n" {
		t.Errorf("the script prints %q", stdout)
	}
}

func TestChangedSecretOfAScriptIsCalledArguments(t *testing.T) {
	c := newContainer(t).installed()
	c.google.Set("p/s", marker)
	p := c.with("--container=web", "--refresh=20ms").start("sh", "-c", ": $(sm://p/s); "+watcher)
	p.awaitLog("up\n")
	c.google.Set("p/s", marker, "2")
	p.awaitLog("keeps its old arguments until")

	probe, _ := c.with("--reuse").start().wait(0)
	if seen := probe + c.status(); strings.Contains(seen, marker) || strings.Contains(seen, "KEYFERRY_EXPAND_") {
		t.Errorf("a probe and status show %q", seen)
	}
	p.stop()
}

// With envFrom, the webhook marks whatever the kubelet could take for a use, and to a shell $(…) is a command.
func TestScriptBesideTheKubeletsExpansion(t *testing.T) {
	a := vault["sm://p/a"]
	for script, want := range map[string]string{
		`echo "$(echo '$(sm://p/a)')"`:          a,
		`echo $(echo ")") "$(sm://p/a)" $((1))`: ") " + a + " 1",
		`echo "$(echo ")")" '$(sm://p/a)' "\""`: ") " + a + ` "`,
		`echo '$(A)' $(B) $(sm://p/a)`:          a + " b " + a,
	} {
		c := corev1.Container{
			EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{}}},
			Args:    []string{"sh", "-c", script},
		}
		out, _ := throughKeyferry(t, c, map[string]string{"A": "sm://p/a", "B": "'b'"})
		if got, err := exec.Command("sh", "-c", out.Argv[3]).CombinedOutput(); string(got) != want+"\n" {
			t.Errorf("%q prints %q, %v; want %q", out.Argv[3], got, err, want)
		}
	}
}

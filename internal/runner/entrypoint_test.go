package runner

import (
	"os/exec"
	"strings"
	"testing"
)

func TestEntrypointThatTheInstallerRead(t *testing.T) {
	c := newContainer(t, "DB=sm://shop-prod/db").installed().with("--container=web", "--from-image")
	c.start("a").wantRefusal(exitCannotResolve, "keyferry-install did not leave", "[entrypoint-unknown]")

	c.write("keyferry/bin/entrypoint-web.json", `{"entrypoint": ["printf", "[%s]", "$(DB)"], "cmd": ["unused"]}`)
	c.env = append(c.env, "KEYFERRY_EXPAND_ARG_1==-p"+marked("DB", "sm://shop-prod/db"))
	if got, _ := c.start("first", "-psm://shop-prod/db").wait(0); got != "[$(DB)][first][-p"+password+"]" {
		t.Error(got)
	}
}

func TestInstallerWithoutTheLookupProgram(t *testing.T) {
	t.Parallel()
	out, err := exec.Command(binary, "install", t.TempDir(), "--lookup=web=app").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "keyferry-lookup: no such file") ||
		!strings.Contains(string(out), "KEYFERRY_RUNNER_IMAGE") {
		t.Errorf("%v\n%s", err, out)
	}
}

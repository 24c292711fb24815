package runner

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// The launchers here take their command as the real ones do, and write its exit code as their marker.
func TestFailedStartReachesTheLauncher(t *testing.T) {
	for name, launcher := range map[string]struct {
		script string
		flags  []string
	}{
		"entrypoint": {`while [ "$1" != -- ]; do [ "$1" = -entrypoint ] && program=$2; shift; done; shift; "$program" "$@"`,
			[]string{"-post_file", "marker", "-entrypoint", "touch"}},
		"argoexec": {`while [ "$1" != -- ]; do shift; done; shift; "$@"`, []string{"emissary", "--loglevel", "info"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newContainer(t, "DB=sm://p/absent").installed().with("--container=step")
			program := c.write(name, "#!/bin/sh\n"+launcher.script+"; echo $? >marker; exit 1\n")
			_, stderr := c.start(slices.Concat([]string{program}, launcher.flags, []string{"--", "touch", "ran"})...).wait(1)
			if _, err := os.Stat(c.dir + "/ran"); err == nil || c.read(c.dir+"/marker") != "125\n" ||
				!strings.Contains(stderr, "[secret-not-found]") {
				t.Errorf("the step ran, or the launcher did not see it fail:\n%s", stderr)
			}
		})
	}
}

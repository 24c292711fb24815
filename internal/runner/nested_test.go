package runner

import (
	"strings"
	"testing"
)

// Each secret here reads as a reference to one that does not exist, so a second reading fails.
func TestNestedRunnerResolvesNothingTwice(t *testing.T) {
	const inner = `COPY=$WHOLE KEY=$(cat $KEY_FILE) ARG=a$1 exec "$0" exec $FLAG -- sh -c 'echo $WHOLE $COPY $INLINE $0 $(cat $KEY_FILE) $KEY $ARG $ADDED' "$1"`
	for name, setUp := range map[string]func(*container) *container{
		"in a Pod":              func(c *container) *container { return c.installed().with("--container=web") },
		"with no run directory": func(c *container) *container { return c },
	} {
		t.Run(name, func(t *testing.T) {
			c := setUp(newContainer(t, "WHOLE=sm://p/whole", "INLINE=sm://p/inline", "KEY_FILE=sm://p/file?destination=tempfile",
				"FLAG=--container=web"))
			c.google.Set("p/whole", "sm://p/absent")
			c.google.Set("p/inline", "x$(sm://p/absent)")
			c.google.Set("p/file", "sm://p/absent-file\n")
			c.google.Set("p/argument", "$(sm://p/absent-argument)")
			c.google.Set("p/absent2", "added") // its name starts like the one in a secret
			got, _ := c.start("sh", "-c", "export ADDED=sm://p/absent2; "+inner, c.binary, "$(sm://p/argument)").wait(0)
			if want := "sm://p/absent sm://p/absent x$(sm://p/absent) $(sm://p/absent-argument) sm://p/absent-file sm://p/absent-file a$(sm://p/absent-argument) added\n"; got != want {
				t.Errorf("\n got %s\nwant %s", got, want)
			}
			if calls := strings.Join(c.google.Calls(), " "); strings.Count(calls, "absent") != 1 {
				t.Errorf("a secret's value was sent to Google: %s", calls)
			}
		})
	}
}

package runner

import (
	"os"
	"slices"
	"testing"
)

// overriding gives the container two env entries named DB, as the kubelet hands them over.
func (c *container) overriding(earlier, later string) *container {
	c.env = append(c.env, "KEYFERRY_EXPAND_WAS_1=DB="+earlier, "DB="+later)
	c.google.Set("p/old", marker+"old")
	c.google.Set("p/new", marker+"new")
	return c
}

func TestOverriddenSecretIsNotRead(t *testing.T) {
	c := newContainer(t).overriding("sm://p/gone", "sm://p/new?optional=false")
	c.start().wantEnv(map[string]string{"DB": marker + "new"})
	if calls := c.google.Calls(); !slices.Equal(calls, []string{"projects/p/secrets/new/versions/latest"}) {
		t.Errorf("calls: %q", calls)
	}
}

func TestEarlierSecretMattersOnlyIfItIsUsed(t *testing.T) {
	c := newContainer(t).overriding("sm://p/gone", "sm://p/new?optional=true")
	c.start().wantEnv(map[string]string{"DB": marker + "new"})
	c.google.Set("p/new")
	c.start().wantRefusal(exitCannotResolve, "DB (sm://p/gone): not found")
}

func TestOnlyOneOfTwoDestinationsIsWritten(t *testing.T) {
	for name, row := range map[string]struct{ later, path, content, unwritten string }{
		"the optional secret is missing": {"sm://p/absent?optional=true&destination=b", "a", "old", "b"},
		"the optional secret is there":   {"sm://p/new?optional=true&destination=b", "b", "new", "a"},
		"one path, missing":              {"sm://p/absent?optional=true&destination=a", "a", "old", "b"},
		"one path, there":                {"sm://p/new?optional=true&destination=a", "a", "new", "b"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newContainer(t).overriding("sm://p/old?destination=a", row.later)
			c.start().wantEnv(map[string]string{"DB": row.path})
			c.wantFile(c.dir+"/"+row.path, marker+row.content)
			if _, err := os.Stat(c.dir + "/" + row.unwritten); err == nil {
				t.Errorf("%s was written", row.unwritten)
			}
		})
	}
}

func TestEarlierDestinationCanStillConflict(t *testing.T) {
	c := newContainer(t, "OTHER=sm://p/new?destination=a").overriding("sm://p/old?destination=a", "sm://p/absent?optional=true")
	c.start().wantRefusal(exitCannotResolve, `DB, OTHER: these write different secrets to "a"`)
}

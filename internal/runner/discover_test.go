package runner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/testing/fakegoogle"
)

func TestEveryForm(t *testing.T) {
	c := newContainer(t)
	c.google.Put("p/s", fakegoogle.Secret{Versions: []string{marker + "1", marker + "2", marker + "3\r\n\n"},
		Aliases: map[string]int{"blue": 2}})
	c.google.Set("123456/s", marker+"number")
	c.google.Set("example.com:p/s", marker+"domain")
	c.google.Set("projects/p/locations/europe-west1/secrets/s", marker+"regional")
	c.google.Set("p/empty", "")
	c.google.PutObject("vault/a/b c", fakegoogle.BerglasObject("a/b c", marker+"old"))
	c.google.PutObject("vault/a/b c", fakegoogle.BerglasObject("a/b c", marker+"new"))

	want := map[string]string{}
	for ref, value := range map[string]string{
		"sm://p/s":                             marker + "3\r\n\n",
		" SM://p/s?trim=true\n":                marker + "3",
		"sm://p/s#1":                           marker + "1",
		"sm://p/s#blue":                        marker + "2",
		"sm://projects/p/secrets/s/versions/2": marker + "2",
		"sm://123456/s":                        marker + "number",
		"sm://example.com:p/s":                 marker + "domain",
		"sm://projects/p/locations/europe-west1/secrets/s": marker + "regional",
		"berglas://vault/a/b c":                            marker + "new",
		"berglas://vault/a/b%20c#1":                        marker + "old",
		"sm://p/empty":                                     "",
		"sm://p/absent?optional=true":                      unset,
		"sm://p/s?optional=true#9":                         unset,
		"berglas://vault/absent?optional=true":             unset,
		"sm://p/absent?optional=true&destination=tempfile": unset,
	} {
		name := fmt.Sprint("V", len(want))
		c.env, want[name] = append(c.env, name+"="+ref), value
	}
	c.start().wantEnv(want)
}

func TestOneFetchForEachVersion(t *testing.T) {
	c := newContainer(t, "USER=sm://p/s?key=user", "PASSWORD=sm://projects/p/secrets/s/versions/latest?key=password",
		"ALL=sm://p/s?fields=all#latest")
	c.google.Set("p/s", `{"user": "alice", "password": "`+marker+`"}`)
	c.env = append(c.env, "S_FILE="+c.write("reference", "sm://p/s"))
	c.start().wantEnv(map[string]string{"USER": "alice", "PASSWORD": marker, "password": marker})
	if calls := c.google.Calls(); !slices.Equal(calls, []string{"projects/p/secrets/s/versions/latest"}) {
		t.Errorf("calls: %q", calls)
	}
}

func TestSecretsAreData(t *testing.T) {
	c := newContainer(t, "A=sm://p/ref", "B_FILE=sm://p/path", "C=sm://p/json?fields=all")
	path := c.write("reference", "sm://shop-prod/db")
	c.google.Set("p/ref", "sm://shop-prod/db")
	c.google.Set("p/path", path)
	c.google.Set("p/json", `{"D": "sm://shop-prod/db"}`)
	c.start().wantEnv(map[string]string{"A": "sm://shop-prod/db", "B_FILE": path, "D": "sm://shop-prod/db"})
}

func TestValueThatNoEnvironmentHolds(t *testing.T) {
	c := newContainer(t, "FITS=sm://p/long")
	longest := marker + strings.Repeat("x", resolve.MaxEntryBytes-len("FITS=\x00"+marker))
	c.google.Set("p/long", longest)
	c.start().wantEnv(map[string]string{"FITS": longest})

	c.google.Set("p/nul", marker+"\x00")
	c.env = append(c.env, "LONG1=sm://p/long", "NUL=sm://p/nul")
	c.start().wantRefusal(exitCannotResolve, "LONG1 (sm://p/long): the value is too long", "NUL (sm://p/nul): the value holds a NUL",
		"destination=")
}

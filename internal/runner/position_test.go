package runner

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/contract"
)

// A fileShape is a file of one format. It has a setting, a place for a comment, and one for a sentence, in which @ stands for the text.
type fileShape struct{ name, setting, comment, sentence string }

var fileShapes = []fileShape{
	{"a.json", "", "", `{"note": "@"}`},
	{"commented.json", "{\n", "// @\n", `"note": "@"}`},
	{"a.yaml", "a: 1\n", "# @\nb: 2 # @\n", "note: @\nlong: >\n  @\nquoted: '@'\n"},
	{"config", "a:\n  b: 1\n", "# @\n", "note: \"@\"\n"},
	{"a.sh", "a=1\n", "# @\nb=2 # @\n", "echo \"@\"\necho @\n"},
	{"a.properties", "a=1\n", "# @\n! @\n", "note = @\n"},
	{"a.xml", "<a>\n", "<!-- @ -->\n<!--\n@\n-->\n", `<note title="@">@</note></a>`},
	{"a.toml", "a = 1\n", "# @\nb = 2 # @\n", "note = \"@\"\n"},
	{"a.py", "a = 1\n", "# @\nb = 2  # @\n", "print('@')\n"},
	{"a.ini", "[a]\n", "; @\n# @\nb = 2 ; @\n", "note = @\n"},
	{"airflow.cfg", "[a]\n", "# @\n", "note = @\n"},
	{"grafana.ini", "[a]\n", ";@\n", "note = \"@\"\n"},
	{"php.ini", "a = 1\n", "; @\n", "note = \"@\"\n"},
	{"odbc.ini", "[a]\n", "; @\n", "Description = @\n"},
	{"pgbouncer.ini", "[pgbouncer]\n", ";; @\n", ""},
	{"userlist.txt", "\"a\" \"b\"\n", "; @\n", ""},
	{".env", "A=1\n", "# @\nB=2 # @\n", "NOTE=\"@\"\n"},
	{"my.cnf", "[client]\n", "# @\n; @\nb=2 # @\n", "note=\"@\"\n"},
	{"pgpass", "*:*:*:a:b\n", "#@\n", ""},
	{"redis.conf", "appendonly yes\n", "# @\n", "proc-title-template \"@\"\n"},
	{"users.acl", "user a on\n", "# @\n", ""},
	{"nginx.conf", "events {}\n", "# @\npid a; # @\n", "http { server { return 200 \"@\"; } }\n"},
	{"rabbitmq.conf", "a.b = 1\n", "# @\n", "note = @\n"},
	{"nats.conf", "port: 1\n", "# @\n// @\n", "note: \"@\"\n"},
	{"a.sql", "SELECT 1;\n", "-- @\n/* @ */\n", "COMMENT ON TABLE a IS '@';\n"},
	{"notes.txt", "", "", "@\n"},
}

func TestSentenceOrCommentChangesNothing(t *testing.T) {
	c := newContainer(t).installed().current()
	files := map[string]string{}
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		pick := func(items ...string) string { return items[r.IntN(len(items))] }
		ref := pick("sm://shop-prod/db", "sm://shop-prod/db?key=a#3", "pm://shop-prod/settings", "berglas://vault/key", "sm://db")
		sentence := pick("Check that", "Ask who reads", "If it fails then", "We moved", "please compare the old") + " " + ref + " " +
			pick("matches the database", "now", "before you go.", "and its copy", "first, then restart")
		comment := pick(sentence, "password = "+ref, "$("+ref+")", ref)
		for _, shape := range fileShapes {
			text := shape.setting + strings.ReplaceAll(shape.comment, "@", comment) + strings.ReplaceAll(shape.sentence, "@", sentence)
			if r.IntN(4) == 0 {
				text = "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
			}
			files[fmt.Sprint(seed, "/", shape.name)] = text
		}
	}
	volume := c.mount("/conf", files)
	c.start("true").wait(0)
	for name, want := range files {
		if got := c.read(filepath.Join(volume, name)); got != want {
			t.Errorf("%s\n got %q\nwant %q", name, got, want)
		}
	}
	if calls := c.google.Calls(); len(calls) > 0 {
		t.Errorf("Google was asked for %q", calls)
	}
}

func TestFileVariableIsFollowedOnlyIntoASecretOrAConfigMap(t *testing.T) {
	c := newContainer(t).installed().current()
	for _, dir := range []string{"keys", "keys/cache", "data", "image"} {
		check(t, os.Mkdir(filepath.Join(c.dir, dir), 0o700))
		c.write(dir+"/db", "sm://shop-prod/db")
	}
	flags := contract.Exec{Trusted: map[string]bool{c.dir + "/keys": true, c.dir + "/keys/cache": false, c.dir + "/data": false}}.Prefix()
	c.flags = append(c.flags, flags[2])
	c.env = append(c.env, "INPUT_FILE="+c.dir+"/data/db", "CACHED_FILE=keys/cache/db", "AROUND_FILE=keys/../data/db")
	c.start().wantEnv(map[string]string{"INPUT_FILE": c.dir + "/data/db", "CACHED_FILE": "keys/cache/db", "AROUND_FILE": "keys/../data/db"})
	if calls := c.google.Calls(); len(calls) > 0 {
		t.Errorf("Google was asked for %q", calls)
	}

	c.env = append(c.env, "DB_FILE=keys/db")
	if got, _ := c.start("sh", "-c", `cat "$DB_FILE"`).wait(0); got != password {
		t.Errorf("the Secret's file gave %q", got)
	}
	c.env = append(c.env, "BUILT_FILE=image/db")
	c.start().wantRefusal(exitCannotResolve, "BUILT_FILE", "is not in a Secret or a ConfigMap", "destination=tempfile")
	c.env = append(c.env, "BUILT_FILE=sm://shop-prod/db?destination=tempfile")
	if got, _ := c.start("sh", "-c", `cat "$BUILT_FILE"`).wait(0); got != password {
		t.Errorf("the advice gave %q", got)
	}
}

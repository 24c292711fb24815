package runner

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/contract"
)

// inspected mounts a volume that is not selected, and returns its path.
func (c *container) inspected(volume string, files map[string]string, followed ...string) string {
	c.Helper()
	dir := filepath.Join(c.dir, volume)
	check(c.T, errors.Join(os.MkdirAll(dir+"/..2026_01", 0o755), os.Symlink("..2026_01", dir+"/..data")))
	for name, content := range files {
		check(c.T, errors.Join(os.WriteFile(dir+"/..data/"+name, []byte(content), 0o644), os.Symlink("..data/"+name, dir+"/"+name)))
	}
	c.flags = append(c.flags, "--check="+contract.JoinNames(append([]string{volume, dir, ""}, followed...)), "--trusted="+dir)
	return dir
}

func TestReferenceInAnUnselectedFileRefusesTheStart(t *testing.T) {
	c := newContainer(t).installed().current()
	c.inspected("keys", map[string]string{"db": "sm://p/s\n"})
	c.inspected("conf", map[string]string{"app.ini": strings.Repeat("a = 1\n", 100_000) + "url = redis://:sm%3A%2F%2Fp%2Fs@cache\n"})
	stderr := c.start().wantRefusal(exitCannotResolve,
		"/conf/app.ini:100001, ", "/keys/db:1: ", `keyferry/files: "conf,keys"`, `"-conf,-keys"`, "[file-not-resolved]")
	wantCount(t, stderr, map[string]int{"delete the Pod": 0})
	c.with("--selects").start().wantRefusal(exitCannotResolve, "delete the Pod")
	if c.google.Connections() > 0 {
		t.Error("the inspection has called Google")
	}
}

func TestCheckIsHarmless(t *testing.T) {
	c := newContainer(t).installed().current()
	dir := c.inspected("conf", map[string]string{
		"README.md":   "Write sm://shop/db here.",
		"app.conf":    "# password sm://shop/db\nhelp = write sm://PROJECT/SECRET\nspring = ${sm://shop/db}\n",
		"worker.yaml": "apiVersion: v1\nkind: Pod\nspec: {containers: [{env: [{name: DB, value: sm://shop/db}]}]}\n",
		"binary":      "\x00 sm://shop/db ",
		"huge":        strings.Repeat("x", 9<<20),
		"broken.yaml": "a: [\n",
		"own":         "sm://shop-prod/db",
		"neighbours":  "sm://shop/other",
	}, "neighbours")
	c.flags = append(c.flags, "--check=gone,/no/such/mount")
	check(t, os.Symlink(dir, dir+"-link")) // as /var/run is one
	c.env = append(c.env, "DB_FILE="+dir+"-link/own")
	if got := c.read(c.start().appEnv()["DB_FILE"]); got != password {
		t.Errorf("DB_FILE leads to %q", got)
	}
}

func TestWorkersTemplateKeepsItsReferences(t *testing.T) {
	const template = "apiVersion: v1\nkind: Pod\nspec: {containers: [{env: [{name: DB, value: sm://shop-prod/db}]}]}\n"
	c := newContainer(t).installed().current()
	dir := c.mount("/conf", map[string]string{"worker.yaml": template, "key": "sm://shop-prod/db"})
	c.start("true").wait(0)
	if got := c.read(dir+"/worker.yaml") + c.read(dir+"/key"); got != template+password {
		t.Error(got)
	}
}

func TestFoundFileKeepsItsDestination(t *testing.T) {
	c := newContainer(t).installed().current()
	dir := c.mount("/keys", map[string]string{"db": "sm://shop-prod/db?destination=" + c.dir + "/db"})
	last := len(c.flags) - 1
	c.flags[last] = strings.Replace(c.flags[last], "--copy=", "--copy-found=", 1)
	c.start("true").wait(0)
	if got := c.read(dir+"/db") + c.read(c.dir+"/db"); got != password+password {
		t.Error(got)
	}
}

// An entrypoint that starts as root may change user before the app reads the file.
func TestFileVariablesCopyHasTheModeOfItsFile(t *testing.T) {
	c := newContainer(t).installed().current()
	dir := c.inspected("keys", map[string]string{"db": "sm://shop-prod/db", "strict": "sm://shop-prod/db?mode=0400"})
	c.env = append(c.env, "DB_FILE="+dir+"/db", "STRICT_FILE="+dir+"/strict")
	env := c.start().appEnv()
	for name, want := range map[string]os.FileMode{"DB_FILE": 0o644, "STRICT_FILE": 0o400} {
		info, err := os.Stat(env[name])
		check(t, err)
		if info.Mode() != want {
			t.Errorf("%s has mode %s; want %s", name, info.Mode(), want)
		}
	}
}

func TestBareReferencesInsideVariables(t *testing.T) {
	c := newContainer(t, "OWN_URL=postgres://app:sm://p/s@db", "OWN=see sm://p/s", "LIST=sm://p/s,sm://p/other",
		"FLAGS=--user=app --password=sm://p/s", "HELP=write sm://PROJECT/SECRET", "IMPORTED=a=sm://p/other;b=2").installed()
	c.google.Set("p/s", "p@ss/word")
	c.google.Set("p/other", "2")
	flags := []string{"--declared=OWN_URL,OWN,LIST,FLAGS,HELP,GLUED", "--keyed=FLAGS,HELP,LIST,GLUED", "--env-from"}
	c.with(flags...).current().start().wantEnv(map[string]string{
		"OWN_URL": "postgres://app:p%40ss%2Fword@db", "OWN": "see sm://p/s", "LIST": "p@ss/word,2",
		"FLAGS": "--user=app --password=p@ss/word", "HELP": "write sm://PROJECT/SECRET", "IMPORTED": "a=2;b=2",
	})

	c.env = append(c.env, "GLUED=/srv/sm://p/s}", "TYPO=sm://shop prod/db")
	c.with(flags...).current().start().wantRefusal(exitCannotResolve, "GLUED: ", "TYPO: ", "write it as $(sm://p/s)")
}

func TestDebugCopyGetsItsShellWithoutTheSecrets(t *testing.T) {
	c := newContainer(t, "DB=sm://shop-prod/db", "HOST=db").installed().current().with("--debug")
	c.start().wantEnv(map[string]string{"DB": password})

	c.env = append(c.env, "KEY=sm://p/absent")
	p := c.start()
	p.wantEnv(map[string]string{"DB": unset, "KEY": unset, "HOST": "db"})
	wantCount(t, p.stderr.String(), map[string]int{"KEY (sm://p/absent): not found": 1, "runs without the secrets": 1})
}

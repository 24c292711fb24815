package runner

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/testing/fakegoogle"
)

func (c *container) wantFile(path, content string) {
	c.Helper()
	info, err := os.Lstat(path)
	check(c.T, err)
	if got := c.read(path); got != content || info.Mode() != 0o600 {
		c.Errorf("%s has mode %s and %q; want %q", path, info.Mode(), got, content)
	}
}

func TestDestination(t *testing.T) {
	const blob = marker + "\x00\xff\r\n"
	c := newContainer(t, "NEW=sm://p/blob?destination=a/b/new", "OLD=sm://p/blob?destination=old",
		"TEMP=sm://p/blob?destination=tempfile&trim=true", "PEM=berglas://vault/tls.pem?destination=tmpfile")
	c.google.Set("p/blob", blob)
	c.google.PutObject("vault/tls.pem", fakegoogle.BerglasObject("tls.pem", blob))
	reader, err := os.Open(c.write("old", "before"))
	check(t, err)
	defer reader.Close()

	env := c.start().appEnv()
	c.wantFile(filepath.Join(c.dir, env["NEW"]), blob)
	c.wantFile(filepath.Join(c.dir, env["OLD"]), blob)
	c.wantFile(env["TEMP"], marker+"\x00\xff")
	c.wantFile(env["PEM"], blob)
	if env["NEW"] != "a/b/new" || filepath.Ext(env["PEM"]) != ".pem" || filepath.Dir(env["TEMP"]) != c.dir {
		t.Errorf("NEW=%s PEM=%s TEMP=%s", env["NEW"], env["PEM"], env["TEMP"])
	}
	if info, _ := reader.Stat(); info.Size() != int64(len("before")) {
		t.Error("the old file was written in place, under its reader")
	}
}

func TestDestinationFaults(t *testing.T) {
	c := newContainer(t, "A=sm://shop-prod/db?destination=ca.pem/a", "B=sm://shop-prod/db?destination=same",
		"C=sm://shop-prod/db?destination=./same#1")
	c.start().wantRefusal(exitCannotResolve,
		`A (sm://shop-prod/db): cannot write "ca.pem/a": not a directory; mount an emptyDir`, `B, C: these write different secrets to "same"`)
}

func TestFileVariableIsOpenedAsTheAppWould(t *testing.T) {
	c := newContainer(t, "DB_FILE=link/../db")
	check(t, errors.Join(os.MkdirAll(c.dir+"/a/b", 0o700), os.Symlink("a/b", c.dir+"/link")))
	c.write("a/db", "sm://shop-prod/db")
	c.wantFile(c.start().appEnv()["DB_FILE"], password)
}

func TestFileVariables(t *testing.T) {
	c := newContainer(t, "KEPT=sm://p/ref?destination=kept", "KEPT_FILE=kept")
	c.google.Set("p/ref", "sm://p/absent")
	pipe := filepath.Join(c.dir, "pipe")
	check(t, syscall.Mkfifo(pipe, 0o600))
	unchanged := map[string]string{
		"PLAIN_FILE":  c.write("plain", "password"),
		"CONFIG_FILE": c.write("config", "sm://p/a\nsm://p/b\n"),
		"LARGE_FILE":  c.write("large", "sm://p/a"+strings.Repeat(" ", reference.MaxFileBytes)),
		"OTHER_PATH":  c.write("other", "sm://p/a"),
		"PIPE_FILE":   pipe,
		"FOLDER_FILE": c.dir,
		"ABSENT_FILE": "/no/such/file",
	}
	for name, path := range unchanged {
		c.env = append(c.env, name+"="+path)
	}
	mounted := c.write("mounted", "sm://shop-prod/db\n")
	c.env = append(c.env, "DB_FILE="+mounted, "OPTIONAL_FILE="+c.write("optional", "sm://p/absent?optional=true"))

	c.wantFile(c.start().appEnv()["DB_FILE"], password)
	// A second start finds a secret at KEPT_FILE, which looks like a reference and is not one.
	unchanged["KEPT_FILE"], unchanged["OPTIONAL_FILE"] = "kept", unset
	c.start().wantEnv(unchanged)
	if c.read(mounted) != "sm://shop-prod/db\n" {
		t.Error("the mounted file was changed")
	}

	c.env = append(c.env, "BAD_FILE="+c.write("bad", "sm://"+marker), "ALL_FILE="+c.write("all", "sm://p/s?fields=all"))
	c.start().wantRefusal(exitCannotResolve, "BAD_FILE: malformed reference in the file", "ALL_FILE: ", "use key=NAME")
}

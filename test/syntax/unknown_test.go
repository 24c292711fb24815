//go:build e2e

package syntax

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// unpacked returns the path of a file from the packages that unpack.sh lists.
func unpacked(path string) string {
	return filepath.Join(os.Getenv("KEYFERRY_TOOLS"), "debian-configs", path)
}

// perFile makes a reader of a command line that prints the value in the file "$f".
func perFile(command string) reader {
	return program("sh", "-c", `for f; do `+command+`; printf '\0'; done`, "sh")
}

var (
	hocon       = program("java", "-cp", unpacked("usr/share/java/typesafe-config.jar"), "testdata/ReadHOCON.java")
	supervisord = inSupervisord()
	sqlite      = inPython(`import sqlite3; db = sqlite3.connect(":memory:"); db.executescript(open(path).read()); ` +
		`v = db.execute("SELECT * FROM v").fetchone()[0]`)
	script = perFile(`bash "$f"`)
)

func inSupervisord(env ...string) reader {
	env = append(env, "PYTHONPATH="+unpacked("usr/lib/python3/dist-packages"))
	return program(slices.Concat([]string{"env"}, env, []string{"/usr/bin/python3", "-X", "utf8", "testdata/supervisord.py"})...)
}

// inPHP prints an expression once a file has been included, even if that file goes on to start its app, and fails.
func inPHP(expression string) reader {
	return perFile(`php -n -d display_errors=0 -r 'register_shutdown_function(function () { echo ` + expression +
		`; }); include $argv[1];' "$f"`)
}

// misread are secrets that one of these readers would run, expand or cut short, and one that all must get.
var misread = append(secrets(60),
	"a|b9", "a)b", "it's", "a&b", "a;b", "Xk3|9f", "a^b", "!a", "ab//cd", "abcd==", "a%%b", "~root", "Xk3#p9$q", "k3-Zq_9.x")

func oneOf(secrets ...string) func(string) bool {
	return func(secret string) bool { return secret == "k3-Zq_9.x" || slices.Contains(secrets, secret) }
}

// except leaves out the secrets that a reader gives a type or rejects, where no rule can tell that reader from others.
func except(isLeftOut func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(misread), isLeftOut)
}

func TestFilesWithNoFormat(t *testing.T) {
	t.Parallel()
	readsAllBack(t, "init.sql", misread, sqlite, place{template: "CREATE TABLE v AS SELECT '@R@';", holds: oneOf("Xk3#p9$q", `pa"ss`)})
	readsAllBack(t, "config.php", misread, inPHP(`$GLOBALS["v"]`),
		place{template: "<?php\n$v = '@R@';", holds: oneOf("Xk3#p9$q")},
		place{template: "<?php\n$v = \"@R@\";", holds: oneOf("it's", "p@s/s")})
	readsAllBack(t, "application.conf", except(func(secret string) bool { return secret == "" || secret == "null" }), hocon,
		place{template: "v = @R@\n", holds: oneOf()},
		place{template: "v: \"@R@\"\n", holds: oneOf("ab//cd", "abcd==", "${HOME}")})
	readsAllBack(t, "supervisord.conf", misread, supervisord,
		place{template: "[supervisord]\n[inet_http_server]\nport=127.0.0.1:9\nusername=a\npassword=@R@\n", holds: oneOf()})
	readsAllBack(t, "app.conf", except(oneOf("")), supervisord,
		place{template: "[supervisord]\n[program:a]\ncommand=a\nenvironment=V=\"a@R@a\"\n", want: "a@R@a", holds: oneOf("a;b")})
}

func TestINIThatPHPReads(t *testing.T) {
	t.Parallel()
	isRejected := func(secret string) bool {
		return secret == "true" || secret == "null" || strings.IndexAny(secret, "!=") > 0
	}
	readsAllBack(t, "config.ini", except(isRejected), phpINI, place{template: "v = @R@\n", holds: oneOf()})
	readsAllBack(t, "config.ini", except(oneOf("")), phpINI, place{template: "v = '@R@'\n", holds: oneOf("Xk3|9f", "pa$word", "a&b")})
}

// Airflow passes each value through these two functions of Python's.
func TestAirflow(t *testing.T) {
	t.Parallel()
	read := inPython(`import configparser, os.path as p; c = configparser.ConfigParser(); c.read(path); ` +
		`v = p.expanduser(p.expandvars(c["s"]["v"]))`)
	readsAllBack(t, "airflow.cfg", misread, read, place{template: "[s]\nv = @R@\n", holds: oneOf("a%%b")})
}

func TestJSONWithComments(t *testing.T) {
	t.Parallel()
	// HOCON is a superset of JSON that has these comments, and trailing commas.
	readsBack(t, "appsettings.json", 100, withoutNULs(hocon), place{template: "// it's \"\n{\"v\": \"@R@\", // a\n\"w\": [1,]}"})
}

// withoutNULs is for a reader that cannot print one.
func withoutNULs(read reader) reader {
	return func(t *testing.T, texts []string) []string {
		t.Helper()
		hide := each(func(text string) (string, error) { return strings.ReplaceAll(text, `\u0000`, `\uFDD0`), nil })
		restore := each(func(value string) (string, error) { return strings.ReplaceAll(value, "\uFDD0", "\x00"), nil })
		return restore(t, read(t, hide(t, texts)))
	}
}

func TestProgramsInAScript(t *testing.T) {
	t.Parallel()
	readsAllBack(t, "run.sh", misread, script,
		place{template: `sqlite3 -newline '' :memory: "SELECT '@R@'"`, holds: oneOf("Xk3#p9$q", "a;b", `pa"ss`)},
		place{template: "sqlite3 -newline '' <<EOF\nSELECT '@R@';\nEOF", holds: oneOf("Xk3#p9$q", "a;b")},
		place{template: `printf XX | sed "s/XX/@R@/"`, holds: oneOf("a|b9", "it's", "pa$word")},
		place{template: `printf XX | sed -e 's|XX|@R@|'`, holds: oneOf("ab//cd")},
		place{template: `printf XX | perl -pe 's/XX/@R@/'`, holds: oneOf("a&b")},
		place{template: `printf %s '@R?encode=shell@'`, holds: oneOf()})
}

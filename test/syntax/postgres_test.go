//go:build e2e

package syntax

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/jackc/pgpassfile"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/runner/mounts"
	"github.com/keyferry/keyferry/internal/testing/rendertest"
	"github.com/keyferry/keyferry/test/internal/harness"
)

func TestLibpq(t *testing.T) {
	t.Parallel()
	readers := map[string]reader{
		"libpq": program("python3", "testdata/libpq.py", "conninfo"),
		"pgx": each(func(text string) (string, error) {
			// For an empty password, pgx would look in the home directory.
			separator := " "
			if strings.HasPrefix(text, "postgres://") {
				separator = "&"
			}
			config, err := pgconn.ParseConfig(text + separator + "passfile=" + os.DevNull)
			if err != nil {
				return "", err
			}
			return config.Password, nil
		}),
	}
	noSpace := func(secret string) bool { return !strings.ContainsAny(secret, " \t\r\n\v\f") }
	for name, read := range readers {
		t.Run(name, func(t *testing.T) {
			readsBack(t, "", 200, read,
				place{template: "host=db password=@R@ user=app"},
				place{template: `dbname='a\' b' password = '<@R@>'`, want: "<@R@>"},
				place{template: "host=db password=a!@R@ user=app", want: "a!@R@", holds: noSpace})
			readsBack(t, "", 200, hidingNUL(read),
				place{template: "postgres://app:@R@@db1,db2/shop?sslmode=disable"},
				place{template: "postgres://db?password=@R@&sslmode=disable"})
		})
	}
}

// hidingNUL swaps %00 for a noncharacter. A URL can hold a NUL, but these readers reject it.
func hidingNUL(read reader) reader {
	return func(t *testing.T, texts []string) []string {
		t.Helper()
		hide := each(func(text string) (string, error) { return strings.ReplaceAll(text, "%00", "%EF%B7%90"), nil })
		restore := each(func(value string) (string, error) { return strings.ReplaceAll(value, "\uFDD0", "\x00"), nil })
		return restore(t, read(t, hide(t, texts)))
	}
}

func TestPgpass(t *testing.T) {
	t.Parallel()
	oneLine := func(secret string) bool { return !strings.ContainsAny(secret, "\r\n") }
	endsLine := func(secret string) bool {
		return oneLine(secret) && strings.TrimRightFunc(secret, unicode.IsSpace) == secret
	}
	places := []place{
		{template: "*:*:*:app:@R@", holds: endsLine},
		{template: "# a:b:c:d:e\\\r\n\\:\\:1:*:*:other:a\r\n*:5432:shop:app:<@R@>\r\n", want: "<@R@>", holds: oneLine},
		// Whatever the secret is, its line is not the app's.
		{template: "*:*:*:@R@:wrong\n*:*:*:app:right\n", want: "right", holds: oneLine},
	}
	readsBack(t, ".pgpass", 200, program("python3", "testdata/libpq.py", "passfile"), places...)
	readsBack(t, ".pgpass", 500, each(func(text string) (string, error) {
		file, err := pgpassfile.ParsePassfile(strings.NewReader(text))
		return file.FindPassword("db", "5432", "shop", "app"), err
	}), places...)
}

// The kubelet's files are 0644, and libpq ignores a password file that others can read.
func TestPgpassMode(t *testing.T) {
	t.Parallel()
	for template, want := range map[string]string{"*:*:*:app:@R?mode=0600@\n": "ab:cd", "*:*:*:app:@R@\n": ""} {
		dir := t.TempDir()
		source := filepath.Join(dir, "source")
		harness.Check(t, os.WriteFile(source, []byte(rendertest.Expand(template)), 0o600))
		harness.Check(t, os.Chmod(source, 0o644))
		in := resolve.Input{Mounts: []resolve.Mount{{Path: "/.pgpass", Root: "/source"}}, FS: os.DirFS(dir)}
		out, err := rendertest.Render(in, "ab:cd")
		harness.Check(t, err)
		update, problems := mounts.NewWriter(dir, "").Stage(out)
		if problems = append(problems, update.Commit()...); len(problems) > 0 {
			t.Fatal(problems)
		}
		got := program("python3", "testdata/libpq.py", "passfile", filepath.Join(dir, contract.CopyName(0)))(t, nil)
		if got[0] != want {
			t.Errorf("%q is read as %q; want %q", template, got[0], want)
		}
	}
}

// withPostgres runs scripts whose psql reaches a server of their own, on a Unix socket.
func withPostgres(t *testing.T, texts []string) []string {
	t.Helper()
	return program("bash", "testdata/with-postgres.sh", unpacked("usr"))(t, texts)
}

func TestSQLInAScript(t *testing.T) {
	t.Parallel()
	readsAllBack(t, "run.sh", misread, withPostgres,
		place{template: `psql -XAt0c "SELECT '@R@'" | tr -d '\0'`, holds: lacks(`'\`)},
		place{template: "psql -XAt0 <<EOF | tr -d '\\0'\nSELECT '@R@';\nEOF", holds: lacks(`'\`)})
}

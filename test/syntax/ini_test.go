//go:build e2e

package syntax

import (
	"strings"
	"testing"
	"unicode"

	"gopkg.in/ini.v1"
)

var (
	configparser = inPython(`import configparser; c = configparser.ConfigParser(); c.read(path); v = c["s"]["v"]`)
	phpINI       = program("php", "-n", "-r", `foreach (array_slice($argv, 1) as $path) echo parse_ini_file($path)["v"] ?? "(error)", "\0";`)
	goINI        = each(func(text string) (string, error) {
		file, err := ini.Load([]byte(text))
		if err != nil {
			return "", err
		}
		return file.Section("s").Key("v").String(), nil
	})
)

func isTrimmedLine(secret string) bool {
	return secret == strings.TrimSpace(secret) && !strings.ContainsFunc(secret, unicode.IsControl)
}

func TestINI(t *testing.T) {
	t.Parallel()
	standsBare := func(secret string) bool { return isWord(secret) && secret[0] != '!' } // PHP reads !a as 1
	for _, read := range []reader{configparser, goINI} {
		readsBack(t, "a.ini", 400, read, place{template: "[s]\r\n; a\r\nv = @R@\r\nw = 1\r\n", holds: standsBare})
	}
	for _, read := range []reader{phpINI, goINI} {
		readsBack(t, "a.ini", 400, read, place{template: "[s]\nv = \"@R@\"\n", holds: isWord})
	}
}

func TestConfigparser(t *testing.T) {
	t.Parallel()
	readsBack(t, "alembic.ini", 300, configparser,
		place{template: "[s]\r\nv = @R@\r\nw = 1\r\n", holds: isTrimmedLine},
		place{template: "[s]\n  a = 1\n  v: \"@R@\"\n  w = 1", want: `"@R@"`, holds: isTrimmedLine},
		place{template: "[s]\nv = a\n  # b\n  @R@,", want: "a\n@R@,", holds: isWord})
}

func TestGoINI(t *testing.T) {
	t.Parallel()
	holds := func(secret string) bool { return secret != "%(a)s" && !strings.Contains(secret, "${") }
	readsBack(t, "grafana.ini", 1000, goINI,
		place{template: "[s]\r\nv = @R@ ; a\r\nw = 1\r\n", holds: holds},
		place{template: "[s]\nv = \"@R@\"\n", holds: holds},
		place{template: "[s]\nv = '@R@'", holds: holds},
		place{template: "[s]\nv = `@R@`\n", holds: holds},
		place{template: "[s]\nv = \"\"\"@R@\"\"\"\n", holds: holds},
		place{template: "[s]\nv = \"\"\"a\nb = @R@\"\"\"\n", want: "a\nb = @R@", holds: lacks(`"$%`)},
		place{template: "[s]\nv = \"a @R@\"\n", want: "a @R@", holds: isWord},
		place{template: "[s]\nv = @R@@R@\n", want: "@R@@R@", holds: isWord})
}

func TestPHPINI(t *testing.T) {
	t.Parallel()
	readsBack(t, "php.ini", 300, phpINI,
		place{template: "[s]\r\nv = @R@ ; it's\r\nw = 1\r\n", holds: lacks("\r\n")},
		place{template: "v = \"a @R@\"\n", want: "a @R@", holds: lacks("\r\n")},
		place{template: "v = '@R@'\n", holds: lacks("\r\n")})
}

func TestODBCINI(t *testing.T) {
	t.Parallel()
	read := inPython(`import ctypes; b = ctypes.create_string_buffer(1000); ` +
		`ctypes.CDLL("libodbcinst.so.2").SQLGetPrivateProfileString(b"s", b"v", b"", b, 1000, path.encode()); v = b.value`)
	readsBack(t, "odbc.ini", 300, read, place{template: "[s]\nv = @R@\nw = 1\n", holds: isTrimmedLine})
}

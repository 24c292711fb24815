//go:build e2e

package syntax

import (
	"net/url"
	"strings"
	"testing"
	"unicode"

	"github.com/go-sql-driver/mysql"
)

func TestURL(t *testing.T) {
	t.Parallel()
	places := []place{{template: "a://user:@R@@host/path?b=c"}, {template: "a://host/path?b=c&password=x@R@&d=e#f", want: "x@R@"}}
	readsBack(t, "", 500, each(func(text string) (string, error) {
		u, err := url.Parse(text)
		if err != nil {
			return "", err
		}
		password, _ := u.User.Password()
		return password + u.Query().Get("password"), nil
	}), places...)
	readsBack(t, "", 200, withNUL(program("python3", "-c", `
import sys, urllib.parse as p
for path in sys.argv[1:]:
    url = p.urlsplit(open(path).read())
    password = p.unquote(url.password or "") + dict(p.parse_qsl(url.query)).get("password", "")
    print(p.quote(password), end="\0")
`)), places...)
}

// withNUL decodes the values of a program that percent-encodes them, since a NUL in one would pass for its end.
func withNUL(read reader) reader {
	return func(t *testing.T, texts []string) []string {
		t.Helper()
		return each(url.QueryUnescape)(t, read(t, texts))
	}
}

func TestJDBCQuery(t *testing.T) {
	t.Parallel()
	const drivers = "/usr/share/java/postgresql.jar:/usr/share/java/mariadb-java-client.jar"
	noAmpersand := func(secret string) bool { return !strings.Contains(secret, "&") }
	isReadAlike := func(secret string) bool {
		return !strings.ContainsAny(secret, "%+&# ") && !strings.ContainsFunc(secret, unicode.IsControl)
	}
	readsAllBack(t, "", expandable(200), withNUL(program("java", "-cp", drivers, "testdata/JDBC.java")),
		place{template: "jdbc:postgresql://db/shop?user=app&password=@R@&ssl=true"},
		place{template: "jdbc:mariadb://db/shop?user=app&password=x@R@&useSsl=true", want: "x@R@", holds: noAmpersand},
		place{template: "jdbc:mysql://db/shop?user=app&password=x@R@&useSsl=true", want: "x@R@", holds: isReadAlike})
}

func TestGoMySQLStaysRaw(t *testing.T) {
	t.Parallel()
	readsBack(t, "", 500, each(func(text string) (string, error) {
		config, err := mysql.ParseDSN(text)
		if err != nil {
			return "", err
		}
		return config.Passwd, nil
	}), place{template: "app:@R@@tcp(db:3306)/shop?charset=utf8mb4&parseTime=true"})
}

func TestJSONValue(t *testing.T) {
	t.Parallel()
	readsBack(t, "", 200, withNUL(program("python3", "-c", `
import json, sys, urllib.parse as p
for path in sys.argv[1:]:
    value = json.load(open(path, "rb"))
    while isinstance(value, dict):
        value = json.loads(value["json"]) if "json" in value else value["password"]
    print(p.quote(value), end="\0")
`)),
		place{template: `{"a": ["\"", "\\", 1], "password": "@R@"}`},
		place{template: `{"json": "{\"password\": \"<@R@>\"}"}`, want: "<@R@>"})
}

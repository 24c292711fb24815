package syntax_test

import (
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/testing/rendertest"
)

// These tests pin the spellings, and need only Go. Those in test/syntax have the real readers read them.

// refused is what a row wants if the place cannot hold its secret.
const refused = "(refused)"

// A row is a template of package rendertest, in a file with that name or in a variable.
type row struct{ file, template, secret, want string }

func checkRows(t *testing.T, rows []row) {
	t.Helper()
	for _, r := range rows {
		got, err := rendertest.Text(r.file, r.template, r.secret)
		if diag.Is(err, diag.ValueUnsafe) && diag.From(err).Fix != "" {
			got = refused
		} else if err != nil {
			got = err.Error()
		}
		if got != r.want {
			t.Errorf("%s %q with %q\n got %q\nwant %q", r.file, r.template, r.secret, got, r.want)
		}
	}
}

func TestURL(t *testing.T) {
	checkRows(t, []row{
		{"", "pg://@R@:@R@@@R@/@R@?a=@", "a/b", "pg://a%2Fb:a%2Fb@a/b/a/b?a=@"},
		{"", "a://h:@R@/x@y b://u:x@R@x@h", "a b", "a://h:a b/x@y b://u:xa%20bx@h"},
		{"", "a://u:@R@@h,a://u:@R@@h", "/", "a://u:%2F@h,a://u:%2F@h"},
		{"", "postgres://db/shop?password=@R@&b=x@R@#@R@", "a%41b", "postgres://db/shop?password=a%2541b&b=xa%2541b#a%41b"},
		{"", "https://h/f?@R@", "sig=a%2F&b=c", "https://h/f?sig=a%2F&b=c"},
		{"", "https://h/f?a=1&@R@", "sig=a%2F", "https://h/f?a=1&sig=a%2F"},
		{"", "what?a=@R@ https://h/ b=@R@", "&", "what?a=& https://h/ b=&"},
		{"", "user:@R@@tcp(db)/shop?tls=@R@", "p@ss/", "user:p@ss/@tcp(db)/shop?tls=p@ss/"},
		{"", "r://:@R?encode=raw@@h?a=@R?encode=url@", "/", "r://:/@h?a=%2F"},
		{"", "r://:@R?encode=base64@@h", "???", "r://:Pz8/@h"},
		{"", "r://:%24%28sm%3A%2F%2Fp%2Fs%29@h", "/", "r://:%2F@h"},
		{"a.conf", `url "r://:@R?encode=json@@h"`, "p@s/s", `url "r://:p%40s%2Fs@h"`},
		{"a.conf", "url r://h?token=@R@", "a b", "url r://h?token=a%20b"},
	})
}

func TestURLBounds(t *testing.T) {
	checkRows(t, []row{
		{"", "imap://u;AUTH=*:@R@@h a://u:p;q=@R@@h", "/", "imap://u;AUTH=*:%2F@h a://u:p;q=%2F@h"},
		{"", "a://h?b=@R@,a://h/@R@;a://h?c=@R@", "/", "a://h?b=%2F,a://h//;a://h?c=%2F"},
		{"", "url=a://h?b=c,password=@R@", "/", "url=a://h?b=c,password=/"},
		{"", "a://h?tags=b=c,d=e&password=@R@&hosts=f,@R@", "/", "a://h?tags=b=c,d=e&password=%2F&hosts=f,%2F"},
		{"", "a://h?b,a://u:@R@@h?c=d", "/", "a://h?b,a://u:%2F@h?c=d"},
		{"", "a://h?b=c&amp;d=@R@&#38;e=@R@&amp;@R@", "/", "a://h?b=c&amp;d=%2F&#38;e=%2F&amp;/"},
		{"", "<a>a://h/</a><b>what?c=@R@</b>", "/", "<a>a://h/</a><b>what?c=/</b>"},
		{"", "a://h/#/page?b=@R@", "/", "a://h/#/page?b=/"},
		{"", "ftp://h?password=RAW(@R@)&b=@R@", "+", "ftp://h?password=RAW(+)&b=%2B"},
	})
}

func TestJDBCQuery(t *testing.T) {
	checkRows(t, []row{
		{"", "jdbc:postgresql://h/d?password=@R@", "p@+&", "jdbc:postgresql://h/d?password=p%40%2B%26"},
		{"", "jdbc:mysql:loadbalance://h/d?password=@R@", "p@ss/wd=", "jdbc:mysql:loadbalance://h/d?password=p@ss/wd="},
		{"", "jdbc:mysql://h/d?password=@R@", "a+b", refused},
		{"", "jdbc:mysql://h/d?password=@R@", "a%41", refused},
		{"", "jdbc:mysql://h/d?password=@R@ jdbc:mysql://h/d?permitMysqlScheme", "a+b", refused},
		{"", "jdbc:mysql://h/d?password=@R@&permitMysqlScheme", "a+b", "jdbc:mysql://h/d?password=a+b&permitMysqlScheme"},
		{"", "jdbc:mysql://h/d?password=@R@&permitMysqlScheme", "p@", "jdbc:mysql://h/d?password=p@&permitMysqlScheme"},
		{"", "jdbc:mariadb://h/d?password=@R@", "p@+%41", "jdbc:mariadb://h/d?password=p@+%41"},
		{"", "jdbc:mariadb://h/d?password=@R@", "a&b", refused},
		{"", "jdbc:other://h/d?password=@R@", "p@", "jdbc:other://h/d?password=p@"},
		{"", "jdbc:other://h/d?password=@R?encode=url@", "a&b", "jdbc:other://h/d?password=a%26b"},
	})
}

// These resemble a syntax that we know, but their readers have no quoting, or another one.
func TestOtherTextIsExact(t *testing.T) {
	for _, template := range []string{
		"--set password=@R@",
		"--set=host=db,password=@R@",
		"a=b;password=@R@",
		"service=web token=@R@",
		"host=db, password=@R@",
		"host=db\npassword=@R@",
		"pgsql:host=db;password=@R@",
		"sqlsrv:Server=db;PWD=@R@",
		"DefaultEndpointsProtocol=https;AccountName=a;AccountKey=@R@",
		"Endpoint=sb://a.example/;SharedAccessKeyName=a;SharedAccessKey=@R@",
		"jdbc:hive2://h:10000;password=@R@;user=a@b",
		"jdbc:db2://h:50000/d:user=a@b;password=@R@;",
		"jdbc:jtds:sqlserver://h;password=@R@",
		"-Durl=jdbc:sqlserver://h;user=a -Dpassword=@R@ -Db=c;d",
		"-Durl=jdbc:sqlserver://h;password= -Dtoken=@R@",
		"url=jdbc:sqlserver://h;\npassword=@R@",
		"--dsn=Server=db;Password=a --token=@R@",
		"jdbc:sqlserver://h;user=a;@R@",
		"Server=db;Password=a;@R@",
		"Driver={a};PWD=b;@R@;c=d",
		"host=db dbname=a @R@",
		"[@R@]",
	} {
		for _, secret := range []string{`'a' {b};"c" \%41&`, "plain"} {
			checkRows(t, []row{{"", template, secret, strings.ReplaceAll(template, "@R@", secret)}})
		}
	}
}

func TestConnectionStrings(t *testing.T) {
	checkRows(t, []row{
		{"", "host=db password='@R@'", `a\b'`, `host=db password='a\\b\''`},
		{"", "--dsn=host=db password=@R@ user=a", "a b", "--dsn=host=db password='a b' user=a"},
		{"", "host=db password=x@R@", "", "host=db password=x"},
		{"", "host=db password=@R@ user=a", "", "host=db password='' user=a"},
		{"", "host=db password=@R@@R@", "a b", refused},
		{"", "password=@R@", "a b", "password=a b"},
		{"", "password=@R?encode=libpq@", "a b", "password='a b'"},
		{"", "jdbc:sqlserver://db;password=@R@;user=app@srv", "p!w", "jdbc:sqlserver://db;password=p!w;user=app@srv"},
		{"", "jdbc:sqlserver://db;password=@R@", "a;}", "jdbc:sqlserver://db;password={a;}}}"},
		{"", "sqlserver://sa:@R@@db?database=a", "a;", "sqlserver://sa:a%3B@db?database=a"},
		{"", "Driver={ODBC Driver 18};PWD={@R@}", "a}", "Driver={ODBC Driver 18};PWD={a}}}"},
		{"", "Server=db;User Id=a;Password=@R@;", `a;"`, `Server=db;User Id=a;Password="a;""";`},
		{"", "Server=db;Password=@R@;", `a"b`, `Server=db;Password=a"b;`}, // go-mssqldb 1.8 would keep any quotes around it
		{"", "host=db password=a!@R@", `b'\`, `host=db password=a!b\'\\`},
		{"", "host=db password=@R@ @R@", "a=b c=d", "host=db password='a=b c=d' a=b c=d"},
		{"", "jdbc:sqlserver://db;password=@R@", "a}", "jdbc:sqlserver://db;password=a}"},
		{"", "jdbc:sqlserver://db;applicationName=My App; password=@R@", "a{", "jdbc:sqlserver://db;applicationName=My App; password={a{}"},
		{"", "-Da=b -Dc=jdbc:sqlserver://db;password=@R@ -Dd=r://:@R@@h", ";", "-Da=b -Dc=jdbc:sqlserver://db;password={;} -Dd=r://:%3B@h"},
		{"", `url="jdbc:sqlserver://db;password=@R@"; a=@R@`, ";", `url="jdbc:sqlserver://db;password={;}"; a=;`},
		{"", "a;password=@R?encode=sqlserver-jdbc@", ";", "a;password={;}"},
		{"", "jdbc:sqlserver://db;password=@R@;user=a:b@c", "!", "jdbc:sqlserver://db;password=!;user=a:b@c"},
		{"", "DSN=a;PWD=@R@", "a{}", "DSN=a;PWD=a{}"},
		{"", "Server=db;PWD={@R@}", "a;b", "Server=db;PWD={a;b}"},
		{"", "Host=db;Password=a!@R@", "a;b", refused},
	})
}

func TestJSON(t *testing.T) {
	checkRows(t, []row{
		{"", `{"a": "@R@", "b": ["r://:@R@@h"]}`, "\"\n", `{"a": "\"\n", "b": ["r://:%22%0A@h"]}`},
		{"", `--config={"dsn": "host=db password=@R@"}`, `a\b`, `--config={"dsn": "host=db password='a\u005c\u005cb'"}`},
		{"", `{"a": "@R?encode=json@"}`, `"`, `{"a": "\""}`},
		{"", `{"a": @R@}`, `{"b": 1}`, `{"a": {"b": 1}}`},
		{"", `["a", @R@]`, `a"`, `["a", "a\""]`},
		{"", `{"a": [@R@]}`, `"b", "c"`, `{"a": ["b", "c"]}`},
		{"", `{"a": [@R@]}`, `1], "b": [2`, `{"a": ["1], \"b\": [2"]}`},
		{"", `{a "@R@"}`, `"`, `{a """}`},
		{"a.json", `{"port": @R@, "a": "@R@"}`, "a b", `{"port": "a b", "a": "a b"}`},
		{"a.json", `{"dsn": "host=db password=@R@"}`, `a"b c`, `{"dsn": "host=db password='a\"b c'"}`},
	})
}

func TestWholeFile(t *testing.T) {
	const key = "-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n-----END OPENSSH PRIVATE KEY-----"
	checkRows(t, []row{
		{"id", "@R@\n", key, key + "\n"},
		{"id", "@R@\n", key + "\n", key + "\n"},
		{"id", "@R@", key, key},
		{"password", "@R@\n", "pw", "pw"},
	})
}

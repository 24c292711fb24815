package syntax_test

import (
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/testing/rendertest"
)

func TestUnknownFileSuggestsItsFormat(t *testing.T) {
	for _, c := range []struct{ template, option, want string }{
		{"[client]\npassword=@R@\n", "encode=mysql", "[client]\npassword=\"a #b\"\n"},
		{"port 6379\nmasterauth @R@\n", "encode=redis", "port 6379\nmasterauth \"a #b\"\n"},
		{"authorization {\n  password = @R@\n}\n", "encode=nats", "authorization {\n  password = \"a #b\"\n}\n"},
		{"password = @R@\n", "encode=", refused}, // many formats have such lines
	} {
		_, err := rendertest.Text("extra.conf", c.template, "a #b")
		if fix := diag.From(err).Fix; !strings.HasPrefix(fix, "add "+c.option+" ") {
			t.Errorf("%q: the fix is %q; want %s", c.template, fix, c.option)
		}
		if c.want != refused {
			checkRows(t, []row{{"extra.conf", strings.Replace(c.template, "@R@", "@R?"+c.option+"@", 1), "a #b", c.want}})
		}
	}
}

func TestQuotesOfAnUnknownFile(t *testing.T) {
	for _, c := range []struct {
		file, template string
		exact, refused []string
	}{
		{"conf", "a @R@", []string{"p@ss/w:rd=!*"}, []string{"a|b", "a)b", "a b", "~root", "{a,b}", "a;b", "$a", "`a`"}},
		{"conf", "url r://:@R@@h", []string{"~root"}, nil},
		{"conf", "a '@R@'", []string{`Xk3#p9$q <&>;|"%`}, []string{"it's", `a\b`, "a\nb", "${A}", "%{a}", "{{a}}"}},
		{"conf", `a "@R@"`, []string{"Xk3#p9 <&>;|'%@"}, []string{`a"b`, `a\b`, "$a", "`a`", "#{a}"}},
		{"conf", `a "b '@R@'"`, []string{"a#b"}, []string{"it's", `a"b`, "$a"}},
		{"conf", `a 'b' @R@ 'c'`, nil, []string{"a;b"}},
		{"conf", `a 'C:\' @R@ 'c'`, nil, []string{"a;b"}},
		{"conf", "it's @R@", nil, []string{"a;b"}},
		{"conf", "command=sh -c 'a @R@'", nil, []string{"a;b"}},
		{"conf", "cat <<EOF\na '@R@'\nEOF", nil, []string{"a$b"}},
		{"conf", "a \"\nb '@R@'\n\"", nil, []string{"a$b", `";b;"`}},
		{"conf", "cat <<EOF\nEOF\na \"\n\"\nb '@R@'", []string{"a$b"}, nil},
		{"conf", "$a = \"@R@\";\n1;\n", []string{"a#b"}, []string{"p@ss"}},
		{"conf", "<?php\n$a = \"@R@\";\n", []string{"p@ss"}, []string{"a$b"}},
		{"conf", "[a]\nb = @R@", []string{"a=="}, []string{"a%%b", "a^b"}},
		{"conf", "[a]\nb = '@R@'", []string{"a$b%"}, []string{"a#b"}},
		{"conf", "[DEFAULT]\nb = '@R@'", []string{"a%"}, []string{"a$b"}},
		{"supervisord.conf", "[inet_http_server]\npassword=@R@", nil, []string{"a%%b", "a%b"}},
		{"app.conf", "[program:a]\nenvironment=A='@R@'", []string{"a#$b"}, []string{"a%%b", "a ;b"}},
		{"default", "server { location / { return 200 '@R@'; } }", []string{"a#b"}, []string{"a$b"}},
		{"etc/cron.d/a", "0 * * * * root a '@R@'", []string{"a$b"}, []string{"a%b"}},
		{"haproxy.cfg", "global\n  setenv A '@R@'", []string{"a#$b"}, []string{"it's"}},
		{"init.sql", "create user a password '@R@'; -- b: c", []string{"Xk3#p9$q"}, []string{"it's", `a\`, "a$$b"}},
		{"config.php", "<?php $a = '@R@';", []string{"Xk3#p9$q"}, []string{"it's", `a\`}},
		{"application.conf", "password = @R@", nil, []string{"ab//cd", "abcd=="}},
		{"application.conf", `password: "@R@"`, []string{"ab//cd==${a}"}, []string{`a"b`}},
		{"config.ini", "pw = @R@", []string{"a=="}, []string{"Xk3|9f", "a^b", "(a)", "!a", "~a"}},
		{"config.ini", "pw = '@R@'", []string{"Xk3|9f$a&%"}, []string{"a#b", "${A}"}},
		{"airflow.cfg", "[a]\npassword=@R@", []string{"a~root"}, []string{"~root", "~user1/a", "~"}},
		{"appsettings.json", "// it's \"a\n{\"pw\": \"@R@\", /* \" */ \"a\": [1,],}", []string{"Xk3#p9'q"}, nil},
		{"tls.pem", "@R@\n@R@\n", []string{certificate, "a b$"}, nil},
		{"client.ovpn", "client\n<key>\n@R@\n</key>\n", []string{certificate}, []string{"a b"}},
		{"a.sh", `psql -c "ALTER USER $U PASSWORD '@R@'"`, []string{"a#;b"}, []string{"it's", `a\`}},
		{"a.sh", `psql -c 'ALTER USER a PASSWORD '\''@R@'\'`, []string{"ab"}, []string{"it's"}},
		{"a.sh", `psql -c "SELECT '` + strings.Repeat("a", 300) + `', '@R@'"`, nil, []string{"it's"}},
		{"a.sh", `mysql -e "SET PASSWORD = \"@R@\""`, []string{"it's"}, []string{`a"b`}},
		{"a.sh", "psql <<'E'\n-- it's\nALTER USER a PASSWORD '@R@';\nE", []string{`a$"b`}, []string{"it's"}},
		{"a.sh", `su postgres -c 'psql -c "a @R@"'`, []string{"a#b"}, nil},
		{"a.sh", `sed "s/XX/@R@/"`, []string{"a|b="}, []string{"a&b", "a/b", `a\1`, "a\nb"}},
		{"a.sh", `sed -i -e 's|pass=.*|pass=@R@|' a`, []string{"a/b="}, []string{"a|b", "a&b"}},
		{"a.sh", `perl -pe 's/XX/@R@/'`, []string{"a&b"}, []string{"p@ss", "a/e"}},
		{"a.sh", `sed "s/aws_secret_access_key/@R@/g"`, nil, []string{"a/b"}},
		{"a.sh", `sed "s|/etc/secrets/db/pass=.*|pass=@R@,a=b,c=d|"`, []string{"ab+/c=="}, []string{"a|b"}},
		{"a.sh", `find . -exec sed -i "1s/XX/@R@/" {} +`, nil, []string{"a&b", "a/b"}},
		{"env", `A="$(echo -n @R@ | base64)"`, nil, []string{"a;b"}},
		{"env", "export A=\"`echo @R@`\"", nil, []string{"a;b"}},
		{"a.env", `A="$(echo @R@)"`, nil, []string{"a;b"}},
		{"env", "A=`echo '@R@'`", nil, []string{"a`b`"}},
		{"env", "A='x\ny\nB=\"@R@\"'", nil, []string{"a';b;'"}},
		{"a.sql", "CREATE USER `a` IDENTIFIED BY '@R@';", []string{"a;b"}, nil},
		{"a.sh", `perl a.pl '@R@'`, []string{`p@$\/`}, nil},
	} {
		for _, secret := range append(c.exact, "k3-Zq_9.x") {
			checkRows(t, []row{{c.file, c.template, secret, strings.ReplaceAll(c.template, "@R@", secret)}})
		}
		for _, secret := range c.refused {
			checkRows(t, []row{{c.file, c.template, secret, refused}})
		}
	}
}

const certificate = "-----BEGIN CERTIFICATE-----\nAA+/\nAA==\n-----END CERTIFICATE-----\n"

func TestContentTellsHowToWrite(t *testing.T) {
	checkRows(t, []row{
		{"env", "export PW=@R@", "a|b9", "export PW='a|b9'"},
		{"env", "export PW=@R@ # a", "it's", `export PW="it's" # a`},
		{"env", "export PW=@R@", "k3-Zq_9.x", "export PW=k3-Zq_9.x"},
		{"env", "export PW=@R@; a", "a)b", refused},
		{"extra.conf", "server { listen 80; set $a @R@; }", "a #b", `server { listen 80; set $a "a #b"; }`},
		{"settings", "{\"a\": \"@R@\" // b\n}", `"`, "{\"a\": \"\\\"\" // b\n}"},
	})
}

func TestAnUnrelatedLineChangesNothing(t *testing.T) {
	others := []string{"# it's", `# 5" <<EOF`, "// it's", `a = 1 -- 5"`, "it's", "export A=1", "A=${B}", `a "b" 'c'`, "a %(b)s", ""}
	for _, template := range []string{"pw @R@", "pw = '@R@'", `pw = "@R@"`, "export PW=@R@"} {
		for _, secret := range []string{"k3-Zq_9.x", "a|b", "a$b", "it's", "a%b#"} {
			alone, refusal := rendertest.Text("conf", template, secret)
			for _, other := range others {
				want := other + "\n" + alone + "\n" + other
				if refusal != nil {
					want = refused
				}
				checkRows(t, []row{{"conf", other + "\n" + template + "\n" + other, secret, want}})
			}
		}
	}
}

func TestEncodeShellBetweenQuotes(t *testing.T) {
	for template, secret := range map[string]string{
		"a '@R@'": "a;b", "a $'@R@'": "a;b", `a "@R@"`: "$(b)", "cat <<E\n@R@\nE": "$(b)", "cat <<'E'\n@R@\nE": "a\nE\nb", "a `b @R@`": "`c`",
		"sh -c 'a @R@'": "a;b", `sh -c "a '@R@'"`: "a;b", `ssh h "a '@R@'"`: "a;b", `sh -c "a @R@"`: "$(b)",
	} {
		encoded := strings.ReplaceAll(template, "@R@", "@R?encode=shell@")
		checkRows(t, []row{
			{"a.sh", encoded, secret, refused},
			{"a.sh", encoded, "k3-Zq_9.x", strings.ReplaceAll(template, "@R@", "'k3-Zq_9.x'")},
		})
	}
	checkRows(t, []row{{"env", "A='@R?encode=shell@'", "a;b", refused}, {".env", "A='@R?encode=shell@'", "a;b", refused}})
}

func TestAListItemNeverSplits(t *testing.T) {
	checkRows(t, []row{
		{"conf", "a = b,sm://p/s", "a,b", refused},
		{"conf", "a = b,sm://p/s?encode=raw", "a,b", refused},
		{"conf", "a = b,sm://p/s?encode=raw", "a$b", "a = b,a$b"},
		{"conf", "a = b,sm://p/s?encode=url", "a,b", "a = b,a%2Cb"},
	})
}

func TestJSONEncodingDoesNotProtectAnotherProgramsSingleQuotes(t *testing.T) {
	checkRows(t, []row{{"a.sh", `sqlite3 a "select '@R?encode=json@'"`, "a'||(6*7)||'b", refused}})
}

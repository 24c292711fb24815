//go:build e2e

package syntax

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"
)

const (
	tempfile     = "destination=tempfile"
	singleQuotes = "single quotes"
	doubleQuotes = "double quotes"
)

func generalAdvice() []advice {
	toml := inPython(`import tomllib; v = tomllib.load(open(path, "rb"))["v"]`)
	yaml := readGoYAML(1)
	list := each(func(text string) (string, error) { return strings.Split(text, ",")[1], nil })
	libpq := program("python3", "testdata/libpq.py", "conninfo")
	const web = "[supervisord]\n[inet_http_server]\nport=127.0.0.1:9\nusername=a\npassword="
	return []advice{
		{"conf", "V=@R@", "a|b", singleQuotes, gives("V='@R@'", sourced)},
		{"conf", "V=@R@", "it's", singleQuotes, leadsTo("V='@R@'", tempfile, asFile)},
		{"conf", "V=@R@", "it's", "encode= with the name of the format", gives("V=@R?encode=sh@", sourced)},
		{"htpasswd", "a:@R@", "$2y$a", "encode=raw", gives("a:@R?encode=raw@", asItIs, "a:@R@")},
		{"conf", "[client]\na=@R@", "a #b", "encode=mysql", gives("[client]\na=@R?encode=mysql@", mysqlOption)},
		{"conf", "authorization { token = @R@ }", "a #b", "encode=nats", gives("authorization { token = @R?encode=nats@ }", natsToken)},
		{"conf", "return 200 @R@;", "a #b", "encode=nginx", gives("return 200 @R?encode=nginx@;", inNginxServer)},
		{"conf", "masterauth @R@", "a #b", "encode=redis", gives("masterauth @R?encode=redis@", redisMasterAuth)},
		{"conf", `V="@R@"`, "a$b", singleQuotes, gives("V='@R@'", sourced)},
		{"conf", `v = "@R@"`, `a"$\b`, "encode=json", gives(`v = "@R?encode=json@"`, toml)},
		{"application.conf", "v = @R@", `a//"\b==`, doubleQuotes, gives(`v = "@R?encode=json@"`, hocon)},
		{"application.conf", `v = "@R@"`, `a"\b`, "encode=json", gives(`v = "@R?encode=json@"`, hocon)},
		{"supervisord.conf", web + "@R@", "a%%b ;c", "%(ENV_NAME)s", inOther("", gives("@R@", func(t *testing.T, values []string) []string {
			return inSupervisord("V="+values[0])(t, []string{web + "%(ENV_V)s"})
		}))},
		{"crontab", "* * * * * a '@R@'", "a%b", tempfile, asFile},
		{"conf", "v = '@R@'\n[DEFAULT]", "it's #1", "encode=toml", gives("v = '@R?encode=toml@'\n[DEFAULT]", toml)},
		{"conf", "[s]\nv = a://u:@R@@h", "p@ss", "encode=url", gives("[s]\nv = a://u:@R?encode=url@@h", goINI, "a://u:p%40ss@h")},
		{"conf", "[s]\nv = @R@", "a%b", "or raw", gives("[s]\nv = @R?encode=raw@", goINI)},
		{"init.sql", "SELECT '@R@';", "it's", tempfile, asFile},

		{"list", "a,sm://p/s", "a,b", "without a comma", withSecret("a-b", list)},
		{"list", "a,sm://p/s", "a,b", "a setting of its own", asVariable},
		{"list", "a,sm://p/s", "a$b", "encode=raw", gives("a,sm://p/s?encode=raw", list)},
		{"list", "a,sm://p/s?encode=raw", "a,b", "a setting of its own", asVariable},
		{"redis.conf", "@R?encode=redis@", "a b", "inside that text", gives("masterauth @R?encode=redis@", redisMasterAuth)},
		{"conf", "a @R?encode=nats@b=c,@R?encode=odbc@", "a", "the same encode=",
			gives("a @R?encode=odbc@b=c,@R?encode=odbc@", asItIs, "a @R@b=c,@R@")},
		{"a.toml", "@R@ = 1", "a b", "move it into a value", gives("v = @R@", toml)},
		{"a.toml", "@R@\nw = 1", "v = 'a'", "encode=raw", gives("@R?encode=raw@\nw = 1", toml, "a")},
		{"a.toml", "v = @R@", "\xff", "encode=base64", gives(`v = "@R?encode=base64@"`, inBase64(toml))},
		{"a.toml", "v = 'a @R@'", "it's", doubleQuotes, gives(`v = "a @R@"`, toml, "a @R@")},
		{"a.toml", "v = @R@@R@", "a b", doubleQuotes, gives(`v = "@R@@R@"`, toml, "@R@@R@")},
		{"a.py", `v = r"""a"@R@"b"""`, `a\b`, "r prefix", gives(`v = """a"@R@"b"""`, pythonVariable, `a"@R@"b`)},
		{"a.xml", "<a>@R@</a>", "\x01", tempfile, asFile},
		{"a.xml", "<a>@R@</a>", "${<", "encode=xml",
			gives("<a>@R?encode=xml@</a>", inPython(`import xml.etree.ElementTree as E; v = E.parse(path).getroot().text`))},
		{"server.xml", "<a>@R@</a>", "${a}", "encode=xml", leadsTo("<a>@R?encode=xml@</a>", tempfile, takesFile("<a>@R@</a>"))},
		{"a.properties", "v=@R@", "${a}", "encode=properties", gives("v=@R?encode=properties@", asItIs, "v=@R@")},
		{"application.properties", "v=@R@", "${a}", "encode=properties", leadsTo("v=@R?encode=properties@", tempfile, takesFile("v=@R@"))},
		{"application.yml", "v: @R@", "#{1}", tempfile, asFile},
		{"log4j2.yaml", "v: @R@", "${a}", tempfile, asFile},
		{"dex.yaml", "issuer: a\nstorage: {password: @R@}", "$a", "in a variable", asVariable},
		{"application.properties", "v=${V:@R@}", "a}", "move it out", gives("v=@R@", asItIs, "v=@R@")},

		{"a.json", "{v: @R@}", "a, b", "encode=json", gives(`{v: "@R?encode=json@"}`, yaml)},
		{"a.yaml", "v: @R@\n{{ end }}", "007", "encode=json", gives("v: \"@R?encode=json@\"\n{{ end }}", withoutEnd(yaml))},
		{"conf", "v: @R@", "007", "encode=yaml", gives("v: @R?encode=yaml@", yaml)},
		{"conf", "v: @R@", "007", "encode=raw", gives("v: @R?encode=raw@", asItIs, "v: @R@")},
		{"pgpass", "v: a!@R?encode=yaml@", "a #b", doubleQuotes, gives(`v: "a!@R?encode=yaml@"`, yaml, "a!@R@")},
		{"a.yaml", "@R@: 1\nw: 1", strings.Repeat("a", 1000), "into a value", gives("v: @R@", yaml)},

		{"", "host=db password=a!@R@", "a b", singleQuotes, gives("host=db password='a!@R@'", libpq, "a!@R@")},
		{"", "Server=db;Password=a!@R@", "a;b", `between " and "`, gives(`Server=db;Password="a!@R@"`, each(goMSSQL), "a!@R@")},
		{"", "odbc:server=db;password=a!@R@", "a;b", "between { and }", gives("odbc:server=db;password={a!@R@}", each(goMSSQL), "a!@R@")},
		{"", "jdbc:mysql://db/a?password=@R@", "a+&", "encode=url", gives("jdbc:mysql://db/a?password=@R?encode=url@", each(passwordInQuery))},
		{"", "jdbc:mysql://db/a?password=@R@", "a+b", "jdbc:mariadb:",
			gives("jdbc:mariadb://db/a?password=@R@", asItIs, "jdbc:mariadb://db/a?password=@R@")},
		{"", "a.PlainLoginModule required p=a!@R@;", "b c", doubleQuotes,
			gives(`a.PlainLoginModule required p="a!@R@";`, asItIs, `a.PlainLoginModule required p="a!@R@";`)},
		{"", "jdbc:mariadb://db/a?password=@R@", "a&b", "a setting of its own", asVariable},
	}
}

func shellAdvice() []advice {
	const ssh = `ssh() { shift; env -i sh -c "$*"; }; ` // as the real one, it joins its words and passes on no variable
	return []advice{
		{"a.sh", "printf %s @R@", "a\x00", tempfile, asFile},
		{"a.sh", "true&#@R@", "a\nb", "move it out", gives("printf %s @R@", script)},
		{"a.sh", "echo 'printf %s @R@' | sh", "a|b", "export the reference", gives(`export V=@R@; echo 'printf %s "$V"' | sh`, script)},
		{"a.sh", "ssh host printf %s @R@", "a|b", "for ssh, pipe", gives(ssh+`export V=@R@; printf %s "$V" | ssh host cat`, script)},
		{"a.sh", `printf %s "${U:-'@R@'}"`, "a|b", "export the reference", gives(`export V=@R@; printf %s "${U:-$V}"`, script)},
		{"a.sh", "@R@ a", "printf %s", "encode=raw", gives("@R?encode=raw@ a", script, "a")},
		{"a.sh", "printf $((@R@))", "a", "store an integer", withSecret("12", script)},
		{"a.sh", `printf %s "a\@R@"`, "$b", "put a backslash before", gives(`printf %s "a\\@R@"`, script, `a\@R@`)},
		{"a.sh", `printf %s "${U:-@R@}"`, "{a,b}", "an earlier line", gives("V=@R@\n"+`printf %s "${U:-$V}"`, script)},
		{"a.sh", "cat <<E\n${U:-@R@}\nE", "a\nb", "an earlier line", gives("V=@R@\ncat <<E\n${U:-$V}\nE", script, "@R@\n")},
		{"a.sh", "cat <<'E'\n@R@\nE", "a\nE", "take the quotes off", gives("cat <<E\n@R@\nE", script, "@R@\n")},
		{"a.sh", `sh -c "printf %s @R?encode=json@"`, `a"b`, "remove encode=", gives(`sh -c "printf %s @R@"`, script)},
		{"a.sh", "printf %s '@R?encode=shell@'", "a;b", "remove encode=shell", gives("printf %s '@R@'", script)},
		{"a.sh", `printf XX | sed "s/XX/@R@/"`, "a&b", "in the file that is being edited", inOther("a.py", gives("v = '@R@'", pythonVariable))},
		{"a.sh", `psql -c "SELECT '@R@'"`, `it's\`, "psql -v", gives(`psql -XAt0 -v pw=@R@ <<<"SELECT :'pw'" | tr -d '\0'`, withPostgres)},
		{"a.sh", "cat <<E\nv = '@R@'\nE", "it's", "add encode=",
			gives("cat <<E\nv = '@R?encode=python@'\nE", func(t *testing.T, texts []string) []string {
				return pythonVariable(t, script(t, texts))
			})},
	}
}

func settingsAdvice() []advice {
	passfile := program("python3", "testdata/libpq.py", "passfile")
	return []advice{
		{".env", "V=@R@", "a|b", singleQuotes, gives("V='@R@'", sourced)},
		{".env", "export V=a!@R@", "{a,b}", singleQuotes, gives("export V='a!@R@'", sourced, "a!@R@")},
		{".env", "V=@R@", "${A}", singleQuotes, leadsTo("V='@R@'", "an environment variable", asVariable)},
		{"env", "export V=@R@", "${A}'", "encode=sh", gives("export V=@R?encode=sh@", sourced)},

		{"a.ini", "[s]\nv = @R@", "a%|#b", "encode=configparser", gives("[s]\nv = @R?encode=configparser@", configparser)},
		{"a.ini", "[s]\nv = @R@", "a%|#b", "encode=go-ini", gives("[s]\nv = @R?encode=go-ini@", goINI)},
		{"a.ini", "[s]\nv = @R@", "a%|#b", "encode=php-ini", gives("[s]\nv = @R?encode=php-ini@", phpINI)},
		{"odbc.ini", "[s]\nv = @R@", " a", tempfile, asFile},
		{"alembic.ini", "[s]\nv = @R@", " a", tempfile, asFile},
		{"airflow.cfg", "[s]\nv = @R@", "~root", tempfile, asFile},
		{"php.ini", "v = @R@", "a\nb", tempfile, asFile},
		{"php.ini", "v = 'a @R@'", "it's", doubleQuotes, gives(`v = "a @R@"`, phpINI, "a @R@")},
		{"php.ini", "v = @R@@R@", "a|b", doubleQuotes, gives(`v = "@R@@R@"`, phpINI, "@R@@R@")},
		{"gitea/app.ini", "[s]\nv = @R@", "%(a)s", tempfile, asFile},
		{"grafana.ini", "[s]\nv = @R@", "${A}", "$__file{", takesFile("[s]\nv = $__file{@R@}")},
		{"grafana.ini", "[s]\nv = a @R@", "a#b", `between """`, gives("[s]\n"+`v = """a @R@"""`, goINI, "a @R@")},
		{"grafana.ini", "[s]\nv = @R@", "\"\"\"\na", tempfile, asFile},

		{"my.cnf", "[client]\na=b @R@", "a#b", doubleQuotes, gives("[client]\na=\"b @R@\"", mysqlOption, "b @R@")},
		{"my.cnf", "[client]\na=@R@", "a\x00", tempfile, asFile},
		{"my.cnf", "[client]\na=@R@", strings.Repeat("a", 5000), tempfile, asFile},
		{"exporter.cnf", "[client]\na=@R@", "a$b", "MYSQLD_EXPORTER_PASSWORD", asVariable},
		{"exporter.cnf", "[client]\na=@R@", "a$b", "encode=mysql", gives("[client]\na=@R?encode=mysql@", mysqlOption)},
		{"pgpass", "*:*:*:app:@R@", "a\nb", "use a secret that it can hold", withSecret("a:b", passfile)},
		{"pgpass", "*:*:*:app:@R@", "a ", "PGPASSWORD", asVariable},
	}
}

func serverAdvice() []advice {
	server := func(directives string) string {
		return "server { listen unix:s; server_name CASE; " + directives + " }"
	}
	inMap := func(key string) string {
		return `geo $CASE { default "@R@"; } map $CASE $CASE_found { ` + key + ` $CASE; } ` + server("return 200 $CASE_found;")
	}
	rabbit := rabbitMQPassword()
	const bouncer = "shop = user=app "
	return []advice{
		{"nginx.conf", server("return 200 @R@;"), "a$b", "add geo",
			gives(`geo $CASE { default "@R@"; } `+server("return 200 ${CASE};"), nginxBodies)},
		{"nginx.conf", server("return 200 $request_method@R@;"), "a", "${name}",
			gives(server("return 200 ${request_method}@R@;"), nginxBodies, "GET@R@")},
		{"nginx.conf", server("return 200 a!@R@;"), "a b", doubleQuotes, gives(server(`return 200 "a!@R@";`), nginxBodies, "a!@R@")},
		{"nginx.conf", inMap("@R@!"), "~a", "the whole key in one secret", gives(inMap("@R@"), nginxBodies)},
		{"nginx.conf", "content_by_lua_block { io.write([[@R@]]) }", "a]]\n", doubleQuotes + " for",
			gives(`content_by_lua_block { io.write("@R@") }`, perFile(`sed 's/^[^{]*{//; s/}$//' "$f" | `+unpacked("usr/bin/lua5.4")))},

		{"nats.conf", "authorization { token: 'a @R@' }", "it's", doubleQuotes, gives(`authorization { token: "a @R@" }`, natsToken, "a @R@")},
		{"nats.conf", "authorization { token: a!@R@ }", "a b", doubleQuotes, gives(`authorization { token: "a!@R@" }`, natsToken, "a!@R@")},
		{"redis.conf", "masterauth a!@R@", "a b", doubleQuotes, gives(`masterauth "a!@R@"`, redisMasterAuth, "a!@R@")},
		{"redis.conf", "masterauth 'a @R@'", "a\nb", doubleQuotes, gives(`masterauth "a @R@"`, redisMasterAuth, "a @R@")},
		{"users.acl", "user CASE on >@R@@R@", "a b", "a secret without them", withSecret("plain", redisPasswords("aclfile"), "@R@@R@")},

		{"rabbitmq.conf", "default_pass = @R@", "a#b", singleQuotes, gives("default_pass = '@R@'", rabbit)},
		{"rabbitmq.conf", "default_pass = @R@", "a$(b)", "without those characters", withSecret("a$b", rabbit)},
		{"rabbitmq.conf", "default_pass = @R@", "a\x00", "without those characters", withSecret("a", rabbit)},
		{"rabbitmq.conf", `default_pass = "@R@"`, "a b", "remove them", gives("default_pass = @R@", rabbit)},
		{"rabbitmq.conf", "default_pass = @R@(", "a$", "the whole value in one secret", gives("default_pass = @R@", rabbit)},

		{"pgbouncer.ini", bouncer + "password=a!@R@", "a b", singleQuotes, gives(bouncer+"password='a!@R@'", pgBouncerINI, "a!@R@")},
		{"pgbouncer.ini", bouncer + "password=@R@", "", "remove this setting", func(t *testing.T, _ advice) {
			if got := pgBouncerINI(t, []string{bouncer}); got[0] != "" {
				t.Errorf("PgBouncer sends %q", got[0])
			}
		}},
	}
}

func passwordInQuery(address string) (string, error) {
	_, query, _ := strings.Cut(address, "?")
	values, err := url.ParseQuery(query)
	return values.Get("password"), err
}

func inBase64(read reader) reader {
	return func(t *testing.T, texts []string) []string {
		t.Helper()
		return each(func(value string) (string, error) {
			data, err := base64.StdEncoding.DecodeString(value)
			return string(data), err
		})(t, read(t, texts))
	}
}

// withoutEnd is for an app that fills in a template before it parses its file.
func withoutEnd(read reader) reader {
	return func(t *testing.T, texts []string) []string {
		t.Helper()
		return read(t, each(func(text string) (string, error) { return strings.TrimSuffix(text, "{{ end }}"), nil })(t, texts))
	}
}

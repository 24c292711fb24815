package syntax_test

import "testing"

func TestINI(t *testing.T) {
	checkRows(t, []row{
		{"a.ini", "url = postgres://app:@R@@db/shop", "p@ss", refused},
		{"a.ini", "url = postgres://app:@R?encode=configparser@@db/shop", "p@ss", "url = postgres://app:p%%40ss@db/shop"},
		{"a.ini", "url = postgres://app:@R?encode=go-ini@@db/shop", "p@ss", "url = postgres://app:p%40ss@db/shop"},
		{"a.ini", "url = postgres://app:@R?encode=url@@db/shop", "p@ss", "url = postgres://app:p%40ss@db/shop"},
		{"a.ini", "; @R@\r\n[a]\r\nb = @R@\r\n", "p!=ss", "; $(sm://p/s)\r\n[a]\r\nb = p!=ss\r\n"},
		{"a.ini", `a = "@R@"`, "a %", `a = "a %"`},
		{"a.cfg", "# a\n[a]\nb = @R@", "%", refused},
		{"zoo.cfg", "b=@R@", "%", "b=%"},
		{"odbc.ini", "[a]\nPassword = @R@", `%;"`, "[a]\nPassword = %;\""},
	})
}

func TestConfigparser(t *testing.T) {
	checkRows(t, []row{
		{"alembic.ini", "[a]\n  b = @R@\n", "%#\n$c", "[a]\n  b = %%#\n\t  $c\n"},
		{"alembic.ini", "[a]\nb =\n  @R@\n", "#", refused},
		{"alembic.ini", "[a]\nb = pg://u:@R?encode=url@@h", "@", "[a]\nb = pg://u:%%40@h"},
		{"airflow.cfg", "[a]\nb = pg://u:@R@@h", "$HOME", "[a]\nb = pg://u:%%24HOME@h"},
		{"airflow.cfg", "[a]\nb = @R@", "$HOME", refused},
		{"airflow.cfg", "[a]\nb = @R?encode=configparser@", "$HOME", refused},
	})
}

func TestGoINI(t *testing.T) {
	checkRows(t, []row{
		{"grafana.ini", "a = @R@ ; b\r\nc = \"@R@\"", "a%!", "a = a%! ; b\r\nc = \"a%!\""},
		{"grafana.ini", "a = @R@ ; b\r\nc = \"@R@\"", "a#", "a = \"\"\"a#\"\"\" ; b\r\nc = \"\"\"a#\"\"\""},
		{"grafana.ini", "a = @R@", "${A}", refused},
		{"data/gitea/conf/app.ini", "a = @R@", "${A}", "a = ${A}"},
		{"data/gitea/conf/app.ini", "a = @R@", "%(a)s", refused},
	})
}

func TestPHPINI(t *testing.T) {
	checkRows(t, []row{
		{"php.ini", "memory_limit = @R@ ; a", "128M", "memory_limit = 128M ; a"},
		{"php.ini", "a = @R@", "none", `a = "none"`},
		{"etc/php/conf.d/a.ini", "a = @R@", "a|$", `a = "a|\$"`},
	})
}

func TestPgBouncerINI(t *testing.T) {
	checkRows(t, []row{
		{"pgbouncer.ini", "[databases]\na = host=db password=@R@ user='@R@'", `a\'`, "[databases]\na = host=db password='a\\''' user='a\\'''"},
		{"pgbouncer.ini", "[databases]\n* = host=db password=@R@", "a%#;", "[databases]\n* = host=db password=a%#;"},
		{"pgbouncer.ini", "[pgbouncer]\nauth_user = @R@", "a'=", "[pgbouncer]\nauth_user = a'="},
	})
}

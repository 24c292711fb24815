package syntax_test

import (
	"strings"
	"testing"
)

func TestMySQL(t *testing.T) {
	checkRows(t, []row{
		{".my.cnf", "[client]\nport = @R@\n", "3306", "[client]\nport = 3306\n"},
		{"my.cnf", "\uFEFF[client]\r\npassword=@R@ # it's\r\n", `a#"\`, "\uFEFF[client]\r\n" + `password="a#\"\\" # it's` + "\r\n"},
		{"my.cnf", "[client]\npassword=@R@", "voilà", "[client]\npassword=\"voilà\""},
		{"a.cnf", "[mysqld]\na='#@R@'", "'\n", "[mysqld]\n" + `a='#\'\n'`},
		{"a.cnf", "[galera]\nwsrep_sst_auth=\"sst:@R?encode=json@\"", "\t", "[galera]\n" + `wsrep_sst_auth="sst:\t"`},
		{"my.cnf", "[client]\na=(@R@)", "a#", refused},
		{"my.cnf", "[client]\n; a=@R@", "a\nb", "[client]\n; a=$(sm://p/s)"},
		{"my.cnf", "[client]\na=@R@", strings.Repeat("a", 4100), refused},
		{"/etc/cnf/my.cnf", "[client]\npassword=@R@", "a #b", "[client]\npassword=\"a #b\""},
		{"/etc/cnf/my.cnf", "[client]\npassword=@R@", `a\b`, refused},
		{"mysqld_exporter.cnf", "[client]\npassword=\"@R@\"", "pa$word", refused},
		{"openssl.cnf", "[req]\ninput_password = @R@", "a b", refused},
		{"options", "a=@R?encode=mysql@", "#", `a="#"`},
	})
}

package syntax_test

import "testing"

func TestPgpass(t *testing.T) {
	checkRows(t, []row{
		{"pgpass", "*:*:*:app:@R@", "ab:cd", `*:*:*:app:ab\:cd`},
		{".pgpass", "# a:b\\\r\n\\:\\:1:*:*:app:@R@\r\n", `a\ #"`, "# a:b\\\r\n\\:\\:1:*:*:app:a\\\\ #\"\r\n"},
		{"a.pgpass", "db:*:*:@R@:@R@", "*", `db:*:*:\*:*`},
		{"pgpass.conf", "@R@:*:*:@R@:@R@", "#a", `\#a:*:*:#a:#a`},
		{"other", "*:*:*:app:@R?encode=pgpass@", ":", `*:*:*:app:\:`},
		{"pgpass", "@R@:*:app:a\n@R@\n", "db:5432", "db:5432:*:app:a\ndb:5432\n"},
		{"pgpass", "#*:*:*:app:@R@", "a\nb", "#*:*:*:app:$(sm://p/s)"},
		{"pgpass", "*:*:*:app:@R@", "a\nb", refused},
		{"pgpass", "*:*:*:app:@R@", "a ", refused},
		{"pgpass", "*:*:*:app:@R@b", "a ", "*:*:*:app:a b"},
	})
}

package syntax_test

import "testing"

func TestPgBouncer(t *testing.T) {
	checkRows(t, []row{
		{"userlist.txt", `"app" "@R@"`, `pa"ss`, `"app" "pa""ss"`},
		{"userlist.txt", "; \"\r\n \"a\"\"\" \"\" \"\r\n\"@R@\"\t\"@R@\"\r\n", `"\`,
			"; \"\r\n \"a\"\"\" \"\" \"\r\n\"\"\"\\\"\t\"\"\"\\\"\r\n"},
		{"users", `"app" "@R?encode=pgbouncer@"`, `"`, `"app" """"`},
		{"userlist.txt", `;"app" "@R@"`, "a\nb", `;"app" "$(sm://p/s)"`},
		{"userlist.txt", `"app" "@R@"`, "a\x00", refused},
	})
}

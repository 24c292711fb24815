package syntax_test

import "testing"

func TestTOML(t *testing.T) {
	checkRows(t, []row{
		{"a.toml", "port = @R@ # it's\r\nb = [\n@R@, {c = @R@}]", "5432", "port = 5432 # it's\r\nb = [\n5432, {c = 5432}]"},
		{"a.toml", "[@R@]\n@R@ = {@R@ = @R@}", "007", "[007]\n007 = {007 = \"007\"}"},
		{"a.toml", "a = '@R@'", `a\"`, `a = 'a\"'`},
		{"a.toml", "a = '@R@'", "a'", `a = "a'"`},
		{"a.toml", "a = '''@R@\n'''", "", "a = '''\n\n'''"},
		{"a.toml", "a = 'b @R@'", "a'", refused},
		{"a.toml", `a = "@R?encode=json@"`, `"$`, `a = "\"$"`},
		{"telegraf.conf", `a = ["pg://u:@R@@h", "@R@"]`, "$A", `a = ["pg://u:%24A@h", "\u0024A"]`},
		{"a.conf", "a = @R?encode=toml@", "a b", `a = "a b"`},
	})
}

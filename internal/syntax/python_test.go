package syntax_test

import "testing"

func TestPython(t *testing.T) {
	checkRows(t, []row{
		{"a.py", "# it's\r\nA = '@R@'", `'\`, "# it's\r\nA = '\\'\\\\'"},
		{"a.py", "A = [@R@,\n@R@]", "5432", "A = [5432,\n5432]"},
		{"a.py", "A = @R@", "exit()", `A = "exit()"`},
		{"a.py", "A = 1\n@R@\n", "B = 2", refused},
		{"a.py", `A = f"pg://{user}:@R@@{host}", F'{{@R@}}'`, "{", `A = f"pg://{user}:%7B@{host}", F'{{{{}}'`},
		{"a.py", `A = f"{d["a"]}@R@"`, "{a}", `A = f"{d["a"]}{{a}}"`},
		{"a.py", `A = f"{quote('@R@')}"`, "{a", `A = f"{quote('{a')}"`},
		{"a.py", `A = f"{quote('@R@')}"`, "'", refused},
		{"a.py", `A = b"@R@"`, "\xff", `A = b"\xff"`},
		{"a.py", `A = r"@R@"`, `a\`, `A = r"" "a\\" r""`},
		{"a.py", `A = "@R?encode=json@"`, `"`, `A = "\""`},
		{"start", "#!/usr/bin/env python3\nA = '@R@'", "'", "#!/usr/bin/env python3\nA = '\\''"},
	})
}

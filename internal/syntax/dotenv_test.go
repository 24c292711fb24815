package syntax_test

import "testing"

func TestDotenv(t *testing.T) {
	checkRows(t, []row{
		{".env", "# it's\r\nA=@R@ # a\r\n", "p@ss!%=", "# it's\r\nA=p@ss!%= # a\r\n"},
		{"a.env", "A=@R@", "a|b", refused},
		{"a.env", "A=@R@", "~/a", refused},
		{"a.env", "export A=@R@", "{a,b}", "export A='{a,b}'"},
		{"a.env", "export A=a!@R@", "{a,b}", refused},
		{"a.env", "A=it's\nB=\"a\nC=@R@", "a b", refused},
		{".env.local", `A="@R@"`, "pa$word", "A='pa$word'"},
		{".env", "A='@R@'", "it's", `A="it's"`},
		{".env", "A='@R@'", "${A}", refused},
		{".env", "A=@R?encode=shell@", "a b", "A='a b'"},
		{"vars", "A='@R?encode=dotenv@'", "a b", "A='a b'"},
	})
}

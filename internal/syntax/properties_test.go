package syntax_test

import "testing"

func TestProperties(t *testing.T) {
	const jaas = "sasl.jaas.config=a.PlainLoginModule required \\\r\n  "
	checkRows(t, []row{
		{"a.properties", "password=@R@", "pä£s", `password=p\u00e4\u00a3s`},
		{"a.properties", "password=@R@", "a b#c", "password=a b#c"},
		{"a.properties", "a=@R@\r\nb @R@\n", "=:!", "a==:!\r\nb \\=:!\n"},
		{"a.properties", "\uFEFF# a\\\na = x,\\\r\n  @R@", ` a\`, "\uFEFF# a\\\na = x,\\\r\n  \\ a\\\\"},
		{"a.properties", "# @R@\n@R@=1", "a", "# $(sm://p/s)\na=1"},
		{"a.properties", "@R@=1", "a b", refused},
		{"a.properties", "a=@R?encode=properties@", "a =", `a=a\ \=`},
		{"a.properties", "url=pg://u:@R@@h", `a\`, "url=pg://u:a%5C@h"},
		{"a.properties", jaas + `username=@R@ password="@R@";`, `a"\`, jaas + `username="a\\"\\\\" password="a\\"\\\\";`},
		{"a.properties", "sasl.jaas.config=@R@\n", `M required a="b";`, "sasl.jaas.config=M required a=\"b\";\n"},
		{"a.properties", "a=@R@", "${b}", refused},
		{"a.properties", "a=@R?encode=properties@", "${b}", "a=${b}"},
		{"a.properties", "a=@R@\nc=${d}", "${b}", refused},
		{"application-prod.properties", "a=@R@", "${b}", refused},
		{"application.properties", "a=@R@", "$b{}", `a=\u0024b{}`},
		{"application.properties", "a=${A:@R@}", "a}", refused},
	})
}

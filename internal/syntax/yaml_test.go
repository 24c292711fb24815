package syntax_test

import "testing"

func TestYAMLThatTheLibraryRefuses(t *testing.T) {
	checkRows(t, []row{
		{"a.yaml", "%YAML 1.2\n---\na: @R@\n", "0123", "%YAML 1.2\n---\na: \"0123\"\n"},
		{"a.yaml", "%YAML 1.2\n---\nport: @R@\n", "5432", "%YAML 1.2\n---\nport: \"5432\"\n"},
		{"a.yaml", "\uFEFF# a\r\n%FUTURE x\r\n---\r\na: 1\r\n...\r\n%YAML 1.2\r\n--- @R@\r\n", "no",
			"\uFEFF# a\r\n%FUTURE x\r\n---\r\na: 1\r\n...\r\n%YAML 1.2\r\n--- \"no\"\r\n"},
		{"a.yaml", "%24%28sm%3A%2F%2Fp%2Fs%29", "a", "a"},
		{"a.yaml", `{a: "b\/c", d: @R@}`, "0123", `{a: "b\/c", d: "0123"}`},
		{"a.yaml", `a: "sm:\/\/p\/s"`, "a b", `a: "a b"`},
		{"a.yaml", `["\ud83d\uDE00\\/\/ @R@", '\/\ud83d @R@', \/ @R@]`, "a", `["😀\u005c// a", "\u005c/\u005cud83d a", "\u005c/ a"]`},
		{"a.yaml", "{a: sm://p/s?trim=true, b: [@R?trim=true@, ::1]}", "a,b\n", `{a: "a,b", b: ["a,b", ::1]}`},
		{"a.yaml", "a: &b.c '@R@'\n\t\n\t# why\nd:\n-\t*b.c\n- \"\x7f\"\n", "' ", "a: &b.c \"' \"\n\t\n\t# why\nd:\n-\t*b.c\n- \"\x7f\"\n"},
		{"a.yaml", "%YAML 1.2\n---\na: |\n  rm *b.c @R@\n", "a", "%YAML 1.2\n---\na: |\n  rm *b.c a\n"},
	})
}

func TestMalformedYAML(t *testing.T) {
	const head = "{{ if a }}\n"
	var rows []row
	for _, r := range []struct{ template, secret, want string }{
		{"a: @R@", "007", refused},
		{"- !t @R@ # why", "yes", refused},
		{"a: [b,@R@]", "@a", refused},
		{`{"a":@R@}`, "1e3", refused},
		{`{"a":@R@}`, "b", `{"a":b}`},
		{"a: 1:@R@", "30", refused},
		{"a: @R@", "a:", refused},
		{"a: @R@", "", refused},
		{"a: @R@", "5432", "a: 5432"},
		{`a: "@R@"`, "007", `a: "007"`},
		{"a: Bearer @R@", "007", "a: Bearer 007"},
		{"a: r://u:@R@@h", "@ ", "a: r://u:%40%20@h"},
		{`a: "@R?encode=json@"`, `0 "`, `a: "0 \""`},
	} {
		if r.want != refused {
			r.want = head + r.want
		}
		rows = append(rows, row{"a.yaml", head + r.template, r.secret, r.want})
	}
	checkRows(t, rows)
}

func TestDocumentInAString(t *testing.T) {
	checkRows(t, []row{
		{"a.yaml", "config: |\n  password: @R@\n", "ab #cd", `config: "password: \"ab #cd\"\n"` + "\n"},
		{"a.yaml", "config: |\n  port: @R@\n", "5432", `config: "port: 5432\n"` + "\n"},
		{"a.yaml", "config: |\n  a: @R?encode=shell@\n  b: @R@\n", "007", `config: "a: '007'\nb: \"007\"\n"` + "\n"},
		{"a.yaml", "config: |\n  a: \"sm:\\/\\/p\\/s\"\n", "b", `config: "a: \"b\"\n"` + "\n"},
		{"a.yaml", "config: |\n  # @R@\n", "a", `config: "# a\n"` + "\n"},
		{"a.yaml", "config: |\n  {\"a\": @R@}\n", "b", `config: "{\"a\": \"b\"}\n"` + "\n"},
		{"a.yaml", "text: |\n  Dear @R@\n", "a: #", `text: "Dear a: #\n"` + "\n"},
		{"a.yaml", "text: 'a: @R@'", "007", `text: "a: 007"`},
		{"a.yaml", "text: 'a: @R?encode=yaml@'", "007", `text: "a: \"007\""`},
		{"a.yaml", "a: @R?encode=yaml@", "007", `a: "007"`},
		{"a.yaml", "redis.conf: |\n  requirepass @R@\n", "a b", `redis.conf: "requirepass \"a b\"\n"` + "\n"},
		{"a.yaml", "a.properties: |\n  b: @R@\n", `0\`, `a.properties: "b: 0\u005c\u005c\n"` + "\n"},
		{"a.yaml", "a: |\n  #!/usr/bin/python3\n  b = '@R@'\n", "'", `a: "#!/usr/bin/python3\nb = '\u005c''\n"` + "\n"},
		{"a.yaml", "app.env: a-@R@", "b c", `app.env: "a-b c"`},
		{"a.yaml", "b.yaml: @R@", "a: 1\n", `b.yaml: "a: 1\n"`},
		{"a.json", `{"b.yml": "a: @R@", "c": ["b.yml", "a: @R@"]}`, "no", `{"b.yml": "a: \"no\"", "c": ["b.yml", "a: no"]}`},
		{"a.json", `{"b": "a: '@R?encode=json@'\n"}`, `'"`, `{"b": "a: '''\"'\n"}`},
	})
}

func TestFileWithNoExtension(t *testing.T) {
	checkRows(t, []row{
		{"config", "db:\n  password: @R@\n", "007", "db:\n  password: \"007\"\n"},
		{"config", "db:\n  port: @R@\n", "5432", "db:\n  port: 5432\n"},
		{"config", "---\na: @R@\n", "a: b", "---\na: \"a: b\"\n"},
		{"config", `{"a": "@R@"}`, `"`, `{"a": "\""}`},
		{"config", `{"a": @R@}`, "007", `{"a": "007"}`},
		{"config", "[@R@]\n", "a", "[a]\n"},
		{"config", "password: @R@\n", "007", refused},
		{"config", "password: @R@\n", "1_000", refused},
		{"config", "password: @R@\n", "*a", refused},
		{"config", "password: @R@\n", "a b", refused},
		{"config", "password: @R?encode=yaml@\n", "007", "password: \"007\"\n"},
		{"config", "password: a @R?encode=yaml@\n", "#\n", "password: \"a #\\n\"\n"},
		{"config", "password: @R?encode=raw@\n", "007", "password: 007\n"},
		{"config", "port: @R@\n", "5432", "port: 5432\n"},
		{"config", "password: '@R@'\n", "007", "password: '007'\n"},
		{"config", "Authorization: Bearer @R@\n", "007", "Authorization: Bearer 007\n"},
		{"config", "url: r://u:@R@@h\n", "a b", "url: r://u:a%20b@h\n"},
		{"config", "password @R@\n", "007", "password 007\n"},
	})
}

func TestYAMLInAVariable(t *testing.T) {
	checkRows(t, []row{
		{"", "a: @R@\nb: c", "007", "a: \"007\"\nb: c"},
		{"", "a: @R@\nb: c", "ab #3", "a: \"ab #3\"\nb: c"},
		{"", "a: @R@\nb: c", "5432", "a: 5432\nb: c"},
		{"", "# @R@\na: b @R@\n", "#", "# $(sm://p/s)\na: \"b #\"\n"},
		{"", "a: ' @R@ '\nb: sm://p/s\n", "c", "a: ' c '\nb: sm://p/s\n"},
		{"", "a: @R@", "ab #3", "a: ab #3"},
		{"", "a: @R?encode=yaml@", "007", `a: "007"`},
		{"", "a: b @R?encode=yaml@", "007", "a: b 007"},
		{"", "a: b @R?encode=yaml@", "#", `a: "b #"`},
		{"", `a: "b @R?encode=yaml@"`, "#\n", `a: "b #\n"`},
		{"", "a: ]: @R?encode=yaml@", "007", refused},
	})
}

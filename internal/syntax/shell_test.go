package syntax_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/testing/rendertest"
)

func TestShell(t *testing.T) {
	checkRows(t, []row{
		{"run.sh", "export A=@R@", "a|b", "export A='a|b'"},
		{"run.sh", "PORT=@R@ app @R@>f", "2", "PORT=2 app ''2>f"},
		{".bashrc", `A="@R@" B='@R@' C=$'@R@'`, `$'\`, `A="\$'\\" B='$'\''\' C=$'$\047\\'`},
		{"run", "#!/usr/bin/env bash\necho @R@", "a b", "#!/usr/bin/env bash\necho 'a b'"},
		{"run", "echo @R?encode=sh@", "a b", "echo 'a b'"},
		{"run", "#!/usr/bin/fish\necho @R@", "a b", refused},
		{"a.sh", "\uFEFFA=@R@ \\\r\nB=@R@ # \xff @R@\r\n", "a b", "\uFEFFA='a b' \\\r\nB='a b' # \xff $(sm://p/s)\r\n"},
		{"a.sh", "# @R@", "a\nb", "# $(sm://p/s)"},
		{"a.sh", "a\n# @R@", "a|b", "a\n# $(sm://p/s)"},
		{"a.sh", "a <<E; b <<F & c\n@R@\nE\n@R@\nF\nd @R@\\", "$", "a <<E; b <<F & c\n\\$\nE\n\\$\nF\nd '$'\\"},
		{"a.sh", `echo "$A@R@ D\@R@"`, "b", `echo "$A""b D\b"`},
		{"a.sh", `echo "D\@R@"`, "$(id)", refused},
		{"a.sh", `echo "D\\@R@"`, "$(id)", `echo "D\\\$(id)"`},
		{"a.sh", "cat <<E\n@R@\nE", "a\nE\n$", "cat <<E\na\n${0+}E\n\\$\nE"},
		{"a.sh", "cat <<'E'\n@R@\nE", "a\nE", refused},
		{"a.sh", "cat <<'EOF'\n@R@@R@F\nEOF", "O", refused},
		{"a.sh", "cat <<'E'\na=@R@\nE", "E", "cat <<'E'\na=E\nE"},
		{"a.sh", "echo $((@R@ + 1))", "-12", "echo $((-12 + 1))"},
		{"a.sh", "echo $((@R@ + 1))", "PATH", refused},
		{"a.sh", "if @R@", "a|b", refused},
		{"a.sh", "if @R@", "p@ss!", "if p@ss!"},
		{"a.sh", "echo " + strings.Repeat("$(", 1<<20) + "a @R@", "a b", refused},
	})
}

func TestShellLayers(t *testing.T) {
	checkRows(t, []row{
		{"a.sh", `psql "pg://$USER:@R@@${HOST}/db"`, "$ /", `psql "pg://$USER:%24%20%2F@${HOST}/db"`},
		{"a.sh", `A="$(psql "host=db password=@R@")"`, `$ '`, `A="$(psql "host=db password='\$ \\''")"`},
		{"a.sh", `curl -d '{"a": "@R@"}'`, `"'`, `curl -d '{"a": "\"'\''"}'`},
		{"a.sh", "cat <<E\n{\"a\": \"@R@\"}\nE\n", "\"$`", "cat <<E\n{\"a\": \"\\\"\\u0024\\`\"}\nE\n"},
		{"a.sh", `psql pg://a:"@R@"@db "pg://${U:?}:@R@@$(cat /h)"`, "/", `psql pg://a:"%2F"@db "pg://${U:?}:%2F@$(cat /h)"`},
		{"a.sh", `psql "pg://a:$(encode @R@)@db" pg://a:%24%28sm%3A%2F%2Fp%2Fs%29@db`, "/", `psql "pg://a:$(encode /)@db" pg://a:%2F@db`},
		{"a.sh", `curl -d'{"a": "'@R@'", "b": '$B'}'`, `"`, `curl -d'{"a": "''\"''", "b": '$B'}'`},
		{"a.sh", `a '{"a": "r://:@R@@h", "b": '$B'}'`, `"`, `a '{"a": "r://:%22@h", "b": '$B'}'`},
		{"a.sh", "cat <<E\n{\"a\": $A, \"b\": \"@R@\"}\nE", `"`, "cat <<E\n{\"a\": $A, \"b\": \"\\\"\"}\nE"},
		{"a.sh", `psql "password=@R?encode=libpq@"`, "$a b", `psql "password='\$a b'"`},
		{"a.sh", `A=@R?encode=shell@ B=@R?encode=raw@`, "a", `A='a' B=a`},
		{"a.sh", `A=@R?encode=raw@`, "$(a b)", `A=$(a b)`},
		{"a.sh", `A="@R?encode=json@" B='@R?encode=json@' C=@R?encode=json@`, `a"\`, `A="a\"\\" B='a\"\\' C=a\"\\`},
		{"a.sh", `A="@R?encode=json@" B='@R?encode=json@' C=@R?encode=json@`, `$'`, `A="\$'" B='$'\''' C='$'\'''`},
		{"a.sh", `curl -d "{\"a\": \"@R?encode=json@\"}"`, `"`, `curl -d "{\"a\": \"\\\"\"}"`},
	})
}

func TestShellTextThatIsParsedAgain(t *testing.T) {
	for _, template := range []string{
		`eval a "@R@"`, `eval "$(echo @R@)"`, `trap 'a @R@' EXIT`, `alias a='b @R@'`, `exec gosu app bash -ec "a $B @R@"`,
		`ssh host sh -c "a '@R@'"`, `xargs -I{} sh -c "a '@R@'"`, `sh -c "echo '@R@'" | sh`, `sh -c "eval a '@R@'"`, `sh -c "'@R@"`,
		`eval "$(sh -c 'echo @R@')"`, `sh -c "a \"@R@\""`, `sh -c '@R@'`,
		`su app -c 'a '@R@`, `sshpass -e ssh host a '@R@'`, "sh <<'E'\na @R@\nE", "cat <<E | sudo bash -s a\na @R@\nE", `bash <<<'a @R@'`,
		`echo 'a @R@' | sh`, `. <(echo 'a @R@')`, "cat >/tmp/a.sh <<E\na @R@\nE", `echo 'A=@R@' | tee -a ~/.bashrc`, `@R@ a`,
		`"$SHELL" -c "$A @R@"`, `declare '@R@'`, `declare -i a='@R@'`, `a['@R@']=1`, `echo "${a:-'@R@'}"`,
	} {
		inert := strings.ReplaceAll(template, "@R@", "p@ss/w0rd!")
		checkRows(t, []row{{"a.sh", template, "p@ss/w0rd!", inert}, {"a.sh", template, "a|b", refused}})
	}
	for _, template := range []string{
		`eval "$(login '@R@')"`, `curl -u '@R@' url | sh`, `sh -c 'a "$0"' '@R@'`, `sshpass -p '@R@' ssh host`, `echo '@R@' | sh a.sh`,
		`echo $(($(count '@R@') + 1))`, `flock lock app -c '@R@'`, `export "A=@R@"`,
	} {
		checkRows(t, []row{{"a.sh", template, "a|b", strings.ReplaceAll(template, "@R@", "a|b")}})
	}
}

func TestShellScriptWithinAScript(t *testing.T) {
	checkRows(t, []row{
		{"a.sh", `su app -c "a '@R@'"`, "a*b c", `su app -c "a 'a*b c'"`},
		{"a.sh", `exec gosu app bash -ec 'a "@R@"'`, `$'`, `exec gosu app bash -ec 'a "\$'\''"'`},
		{"a.sh", `eval "a @R@"`, "a|$b", `eval "a 'a|\$b'"`},
		{"a.sh", `"$SHELL" -c 'a r://:@R@@h'`, "|", `"$SHELL" -c 'a r://:%7C@h'`},
		{"a.sh", `sh -c "a @R?encode=shell@"`, "a b", `sh -c "a 'a b'"`},
		{"a.sh", `sh -c "a @R?encode=json@"`, `"`, refused},
		{"a.sh", `sh -c "a '@R?encode=json@'"`, "$ ", `sh -c "a '\$ '"`},
	})
}

func TestShellArguments(t *testing.T) {
	const (
		exact    = "a; echo $b c"
		literal  = "a; echo '$b c'"
		variable = `{ KEYFERRY_EXPAND_0=$KEYFERRY_EXPAND_SH_0; unset KEYFERRY_EXPAND_SH_0; } 2>&-; a; echo "${KEYFERRY_EXPAND_0}"`
	)
	for want, commands := range map[string][]string{
		variable: {
			"sh -c @", "/bin/bash -ec @ name", "bash --norc -euo pipefail -c @", "zsh -c -e -- @", "busybox ash -c @", "ksh -co nounset @",
			"/sbin/tini -g -- sh -c @", "dumb-init env A=b gosu app dash -c @",
		},
		literal: {
			"/entrypoint.sh sh -c @", "env -i sh -c @", "sudo sh -c @", "sh -ac @", "bash -o allexport -c @", "su -s /bin/sh app -c @",
			"su - app -lc @", "flock -w 1 lock -c @", "sh -c exec -- sh -c @",
		},
		exact: {"sh -c a @", "sh -c a sh @", "sh a.sh -c @", "python -c @", "flock lock app -c @", "sh -o @", "app @ sh"},
	} {
		for _, command := range commands {
			argv := strings.Fields(command)
			at := slices.Index(argv, "@")
			argv[at] = rendertest.Expand("a; echo @R@")
			out, err := rendertest.Render(resolve.Input{Argv: argv}, "$b c")
			if err != nil || out.Argv[at] != want || len(out.Env) > 0 || (want == variable) != (out.ScriptEnv != nil) {
				t.Errorf("%s: got %q with %q, %v", command, out.Argv, out.ScriptEnv, err)
			}
		}
	}
}

func TestShellScriptsThatGetNoVariable(t *testing.T) {
	for template, want := range map[string]string{
		"@R@":                          "a b",
		"A=@R@ app":                    "A='a b' app",
		"a; b @R?encode=shell@":        "a; b 'a b'",
		"a; b @R?encode=raw@":          "a; b a b",
		"cat <<'E'\n@R@\nE":            "cat <<'E'\na b\nE",
		"f() { a @R@; }; export -f f;": "f() { a 'a b'; }; export -f f;",
	} {
		out, err := rendertest.Render(resolve.Input{Argv: []string{"bash", "-c", rendertest.Expand(template)}}, "a b")
		if err != nil || out.Argv[2] != want || out.ScriptEnv != nil {
			t.Errorf("%q: got %q with %q, %v", template, out.Argv, out.ScriptEnv, err)
		}
	}
}

func FuzzShell(f *testing.F) {
	for _, seed := range []string{"a \"${b:-`c '@R@'`}\" <<-E\n@R@\nE", "a[@R@]=$'@R@' b <<@R@", "a[b !=$'@R@'<<c&", "a @R@ |", "a @R@ <<:", "a @R@ >\\", "a <<\\\n@R@"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		const secret = "a b"
		text, err := rendertest.Text("a.sh", "a @R@\n"+strings.ReplaceAll(script, "\x00", ""), secret)
		if err == nil && !strings.HasPrefix(text, "a 'a b'\n") {
			t.Errorf("the first line of %q is not quoted", text)
		}
	})
}

func BenchmarkShell(b *testing.B) {
	for name, line := range map[string]string{"Lines": "export A=\"@R@\" # a comment\n", "OneString": "@R@ ", "Chain": "a @R@ && "} {
		for size, n := range map[string]int{"10k": 10_000, "100k": 100_000} {
			template := strings.Repeat(line, n) + "a"
			if name == "OneString" {
				template = `A="` + template + `"`
			}
			b.Run(name+size, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if _, err := rendertest.Text("a.sh", template, "a"); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

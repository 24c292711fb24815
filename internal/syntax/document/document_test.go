package document

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/reference"
)

// render resolves every reference to secret, as the runner does. It returns the file, or each problem with its line.
func render(name, content, secret string) string {
	d := Parse(content, name)
	if d == nil {
		return content
	}
	var values, problems []string
	for _, use := range d.Uses {
		value, err := "", use.Err
		if err == nil {
			value, err = use.Place.Write(secret)
		}
		if stray, ok := errors.AsType[reference.StrayError](use.Err); ok {
			problems = append(problems, fmt.Sprint(use.Line, ": write ", stray.Form()))
		} else if use.Err != nil {
			problems = append(problems, fmt.Sprint(use.Line, ": malformed"))
		} else if err != nil {
			problems = append(problems, fmt.Sprint(use.Line, ": unsafe"))
		}
		values = append(values, value)
	}
	if problems != nil {
		return strings.Join(problems, ", ")
	}
	text, err := d.Render(values)
	if err != nil {
		return err.Error()
	}
	return text
}

func TestWhatTheReaderDoesNext(t *testing.T) {
	const grafana = "/etc/grafana/provisioning/datasources/a.yaml"
	for _, c := range []struct{ name, content, secret, want string }{
		{grafana, "password: sm://p/s\nurl: $HOST\n", "pa$word", "password: \"pa\\u0024\\u0024word\"\nurl: $HOST\n"},
		{"datasources.yaml", "password: sm://p/s\n", "pa$word", "password: \"pa\\u0024word\"\n"},
		{"passwords", "sm://p/a,sm://p/b", "x", "x,x"},
		{"passwords", "sm://p/a,sm://p/b", "x,y", "1: unsafe, 1: unsafe"},
		{"hosts", "$(sm://p/a),z", "x,y", "x,y,z"},
	} {
		if got := render(c.name, c.content, c.secret); got != c.want {
			t.Errorf("%s, %q with %q: %q; want %q", c.name, c.content, c.secret, got, c.want)
		}
	}
}

func TestRender(t *testing.T) {
	const hard = "a \"b\"\n"
	for _, c := range []struct{ name, content, secret, want string }{
		{"key", "sm://p/s", hard, hard},
		{"key.json", "\uFEFF $(sm://p/s)\r\n", "\xff\x00", "\xff\x00"},
		{"key", "sm://p/s?destination=tempfile", "x", "x"},
		{"key", "sm://p/s?fields=all", "x", "1: malformed"},
		{"key", "sm://p\n", "x", "1: malformed"},
		{"pair", "sm://p/user sm://p/password\n", "x", "x x\n"},
		{"pair", "sm://p/user and more", "x", "x and more"},
		{"pair", "$(sm://p/a),$(sm://p/b)", "x", "x,x"},
		{"pair", "sm://p/a,sm://p/b#2", "x", "x,x"},
		{"pair", "sm://p/a|sm://p/b#2", "x", "1: write $(sm://p/a), 1: write $(sm://p/b#2)"},

		{"a.conf", "\uFEFFsm://p/s 1\r\nrequirepass sm://p/s\r\nb='sm://p/s' c=berglas://b/o", "p@ss",
			"\uFEFFp@ss 1\r\nrequirepass p@ss\r\nb='p@ss' c=p@ss"},
		{"a.conf", "a\nb sm://p/s\nc \"$(sm://p/s)\"", "a $b", "2: unsafe, 3: unsafe"},
		{"a.conf", `pass "$(sm://p/s?encode=json)"`, hard, `pass "a \"b\"\n"`},
		{"a.conf", "url = redis://:$(sm://p/s)@db/$(sm://p/s?encode=url)\n", "a b@", "url = redis://:a%20b%40@db/a%20b%40\n"},
		{"a.conf", "\nkey sm://p/s}\n<a>sm://p/t<b>\nu:sm%3A%2F%2Fp%2Fu/db", "x",
			"2: write $(sm://p/s), 3: write $(sm://p/t), 4: write $(sm://p/u)"},
		{"a.conf", "a ${sm://p/s} wasm://p/s sm:// $$(sm://p/s) $$", "x", "a ${sm://p/s} wasm://p/s sm:// $(sm://p/s) $$"},
		{"a.conf", "a $(sm://p/s\n)\nb sm://p/s?keys=a", "x", "1: malformed, 3: malformed"},
		{"a.conf", "caf\xe9 = sm://p/s", "x", "caf\xe9 = x"},
		{"a.bin", "\x00 sm://p/s", "x", "\x00 sm://p/s"},
		{"a.conf", "\xff\xfes\x00m\x00:\x00/\x00/\x00p\x00/\x00s\x00", "x", "1: malformed"},

		{"a.json", `{"a" : "sm:\/\/p\/s", "b":[1e999,"\u00e9","x $(sm://p/s?trim=true\u0026key=a)"]}`, hard,
			`{"a" : "a \"b\"\n", "b":[1e999,"\u00e9","x a \"b\"\n"]}`},
		{"a.json", `["$(sm://p/s?encode=json)", "$(sm://p/s?encode=shell)"]`, hard, `["a \"b\"\n", "'a \"b\"\n'"]`},
		{"a.json", `{"port": $(sm://p/s)}`, "80", `{"port": 80}`},
		{"a.json", "[\n\"sm://p/s\"]", "\xff", "2: unsafe"},

		{"a.yaml", "# sm://p/s\né: sm://p/s # why\nb: ['it''s sm://p/s', {c: \"sm://p/s\"}]\n", "no",
			"# sm://p/s\né: \"no\" # why\nb: [\"it's no\", {c: \"no\"}]\n"},
		{"a.YML", "\uFEFFa: &x !!str sm://p/s\r\nb: *x\r\n---\r\n---\r\n- one\r\n  sm://p/s\r\n", "1",
			"\uFEFFa: &x !!str \"1\"\r\nb: *x\r\n---\r\n---\r\n- \"one 1\"\r\n"},
		{"a.yaml", "a: | # why\n  one\n  pass sm://p/s\n\nb: 1\n", hard, "a: \"one\\npass a \\\"b\\\"\\n\\n\" # why\n\nb: 1\n"},
		{"a.yaml", "a: |\n  one\n  x/sm://p/s\n  y/sm://p/s\n", "x", "3: write $(sm://p/s), 4: write $(sm://p/s)"},
		{"a.yaml", "a: 1 # sm://p/s\n{{ b }}\n  # $(sm://p/s)\n", "x", "a: 1 # sm://p/s\n{{ b }}\n  # $(sm://p/s)\n"},
		{"a.yaml", "a: 'b\n# sm://p/s c'\n", "x", "a: \"b # x c\"\n"},
		{"a.yaml", "a: \"b # sm://p/s\"\n", "x", "a: \"b # x\"\n"},
		{"a.yaml", "a: >- # b\n  #sm://p/s\n\n  c sm://p/s\n", "x", "a: \"#sm://p/s\\nc x\" # b\n"},
		{"a.yaml", "port: $(sm://p/s?encode=raw)\n", "80", "port: 80\n"},
		{"a.yaml", "a: |\n  {\"b\": \"$(sm://p/s?encode=json)\"}\n", `"`, `a: "{\"b\": \"\u005c\"\"}\n"` + "\n"},
		{"a.yaml", "sm://p/s: 1\nb: 2", strings.Repeat("x", 1000), "a secret makes a YAML key longer than 1000 bytes"},
		{"a.yaml", "users: [$(sm://p/s?key=a)]", "a,b", `users: ["a,b"]`},
		{"a.conf", "a berglas:///b/o\nu='http://$(sm://p/s)',m='a@b'", "h:80", "a h:80\nu='http://h:80',m='a@b'"},
		{"a.conf", "a sm://{{.Project}}/db\nb sm:///p/s", "x", "1: malformed, 2: malformed"},
		{"a.yaml", "a: {{ template }: sm://p/s\n", "a b", "1: unsafe"},
		{"a.conf", strings.Repeat("a sm://p/s\n", 200), strings.Repeat("x", 64<<10), ErrTooLarge.Error()},
	} {
		if got := render(c.name, c.content, c.secret); got != c.want {
			t.Errorf("%s %.200q\n got %.200q\nwant %.200q", c.name, c.content, got, c.want)
		}
	}
}

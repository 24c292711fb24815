package syntax_test

import (
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/testing/rendertest"
)

func TestUnknownFileSuggestsItsFormat(t *testing.T) {
	for _, c := range []struct{ template, option, want string }{
		{"[client]\npassword=@R@\n", "encode=mysql", "[client]\npassword=\"a #b\"\n"},
		{"server { listen 80; set $a @R@; }", "encode=nginx", `server { listen 80; set $a "a #b"; }`},
		{"port 6379\nmasterauth @R@\n", "encode=redis", "port 6379\nmasterauth \"a #b\"\n"},
		{"authorization {\n  password = @R@\n}\n", "encode=nats", "authorization {\n  password = \"a #b\"\n}\n"},
		{"password = @R@\n", "encode=", refused}, // many formats have such lines
	} {
		_, err := rendertest.Text("extra.conf", c.template, "a #b")
		if fix := diag.From(err).Fix; !strings.HasPrefix(fix, "add "+c.option+" ") {
			t.Errorf("%q: the fix is %q; want %s", c.template, fix, c.option)
		}
		if c.want != refused {
			checkRows(t, []row{{"extra.conf", strings.Replace(c.template, "@R@", "@R?"+c.option+"@", 1), "a #b", c.want}})
		}
	}
}

package envfile

import (
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/resolve/environ"
)

// Any text is read or refused, and any value survives being quoted.
func FuzzEnvFile(f *testing.F) {
	f.Add("export A=b # c\nD='e\nf'\nG=\"h\\n\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		if line, err := parse(text, environ.New(nil)); err != nil && (line < 1 || line > strings.Count(text, "\n")+1) {
			t.Errorf("%q fails at line %d", text, line)
		}
		env := environ.New(nil)
		_, err := parse(`A="`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)+`"`, env)
		if got := env.Get("A"); got != text && !strings.ContainsAny(text, "\x00\r") {
			t.Errorf("%q is read as %q, %v", text, got, err)
		}
	})
}

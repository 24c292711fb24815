package reference

import (
	"fmt"
	"strings"
	"testing"
)

// show writes each match as <secret's name>, with url after a percent-encoded one.
func show(text string, matches []Match) string {
	var b strings.Builder
	from := 0
	for _, m := range matches {
		b.WriteString(text[from:m.Start])
		switch from = m.End; {
		case m.Escape:
			b.WriteString(m.Literal)
		case m.Err != nil:
			b.WriteString("<bad>")
		case m.PercentEncoded:
			fmt.Fprintf(&b, "<%s url>", m.Secret.Name)
		default:
			fmt.Fprintf(&b, "<%s>", m.Secret.Name)
		}
	}
	return b.String() + text[from:]
}

func TestFind(t *testing.T) {
	for text, want := range map[string]string{
		" $(sm://p/s?fields=all)\n":              "<s>",
		"a$(SM://p/a),$(berglas://b/o)$(A)":      "a<a>,<o>$(A)",
		"$(echo $(sm://p/s))":                    "$(echo <s>)",
		"sm://p/s ${sm://p/s} (sm://p/s) $(sm:)": "sm://p/s ${sm://p/s} (sm://p/s) $(sm:)",
		"$$(sm://p/s) $$$(sm://p/s)":             "$(sm://p/s) $$(sm://p/s)",
		"%24%24%28sm%3A%2F%2Fp%2Fs%29":           "%24%28sm%3A%2F%2Fp%2Fs%29",

		"%24%28sm%3A%2F%2Fp%2Fs%3Fkey%3Da%29":     "<s url>",
		"%24(sm%3a%2f%2fp%2fs) $%28sm%3A//p/s%29": "<s url> <s url>",

		strings.Repeat("$(sm://p/s)", 12000): "<bad>",
		"$(sm://p/s":                         "<bad>p/s",
		"$(sm://$(PROJECT)/s)":               "<bad>$(PROJECT)/s)",
		"$(sm://) $(sm://p)":                 "<bad> <bad>",
		"x$(sm://p/s?fields=all)":            "x<bad>",
		"x$(sm://p/s?mode=0440)":             "x<bad>",
		"%24%28sm%3A%2F%2Fp%2Fs%%29":         "<bad>",
	} {
		matches := Find(text)
		if got := show(text, matches); got != want || HasInline(text) != (matches != nil) {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

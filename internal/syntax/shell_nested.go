package syntax

import (
	"strings"

	sh "mvdan.cc/sh/v3/syntax"

	"github.com/keyferry/keyferry/internal/reference"
)

// A script may hand a shorter one to a shell, as in su app -c "login '$(sm://shop/db)'". If that string stands in the text
// exactly as the second shell gets it, a secret is escaped for the second shell and then for the first.

var noEncodedBackslash = without(`\`, Refusal{
	"the secret needs a backslash under this encode=, and either of two shells might be meant to undo that",
	"remove encode=",
})

// nestedScript returns the index of the word that one more shell parses, and nothing else does, or 0.
func nestedScript(words []string) int {
	if len(words) == 2 && words[0] == "eval" {
		return 1
	}
	calls := shellCalls(words)
	if len(calls) != 1 {
		return 0
	}
	wrappers := words[:calls[0].shell]
	if len(wrappers) > 0 && wrappers[0] == "exec" {
		wrappers = wrappers[1:]
	}
	if !passesEnvironment(wrappers) { // another program, such as ssh or xargs, may parse or change it
		return 0
	}
	return calls[0].script
}

// verbatimQuoting returns the quoting of a word that is one string, with no expansion or backslash.
// Such a string cannot hold its own kind of quote, so scripts nest at most twice.
func (s *script) verbatimQuoting(word *sh.Word) (quoting shellQuoting, found bool) {
	start, end := s.spanOf(word)
	text := s.text[start:end]
	switch {
	case len(word.Parts) != 1 || len(text) < 2 || text[0] != text[len(text)-1] || strings.Contains(text, `\`):
		return inWord, false
	case text[0] == '\'':
		return inSingleQuotes, true
	default:
		return inDoubleQuotes, text[0] == '"' && !strings.ContainsAny(text, "$`")
	}
}

// nested reads a word that nestedScript has chosen.
func (s *script) nested(word *sh.Word, c shellContext) {
	start, end := s.spanOf(word)
	if !s.hasHole(start, end) {
		return
	}
	quoting, isVerbatim := s.verbatimQuoting(word)
	if !isVerbatim || c.limit != nil || c.printed != nil {
		s.walk(word, c.limited(parsedAgain))
		return
	}
	c.quoting, c.value = quoting, nil
	start, end = start+1, end-1
	for _, f := range readScript(s.text[start:end], scriptOptions{}) {
		innerAt := f.At
		f.Start, f.End = start+f.Start, start+f.End
		f.At = func(h Hole) *Field {
			outer := c.field(s.text, Hole{Start: h.Start, End: h.End}, false)
			h.Start, h.End = h.Start-start, h.End-start
			inner := innerAt(h)
			inner.Escape, inner.Encoded = then(inner.Escape, outer.Escape), then(inner.Encoded, outer.Escape)
			inner.beforeShell = then(inner.beforeShell, outer.beforeShell)
			if h.Encode == reference.JSON || h.Encode == reference.Properties {
				inner.Encoded = then(noEncodedBackslash, inner.Encoded)
			}
			return inner
		}
		s.fields = append(s.fields, f)
	}
}

package document

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/syntax"
)

// jsonLiterals returns the strings that have references, and false if text is not JSON.
func (l layer) jsonLiterals(text string) (literals []literal, parses bool) {
	if !utf8.ValidString(text) || !json.Valid([]byte(text)) {
		return nil, false
	}
	app, previous, previousEnd := syntax.AppOf("", nil, l.names), "", 0
	for start, end := range syntax.JSONSpans(text) {
		if value := jsonValue(text[start:end]); HasReference(value) {
			s := literal{
				start: start, end: end, value: value, spell: syntax.Quote, app: app,
				applies: []reference.Encoding{reference.JSON}, verbatim: []reference.Encoding{reference.Raw},
			}
			if strings.TrimSpace(text[previousEnd:start]) == ":" {
				s.key = jsonValue(previous)
			}
			literals = append(literals, s)
		}
		previous, previousEnd = text[start:end], end
	}
	return literals, true
}

// jsonValue decodes a valid string. It copies only one that has escapes.
func jsonValue(raw string) string {
	if !strings.Contains(raw, `\`) {
		return raw[1 : len(raw)-1]
	}
	var value string
	_ = json.Unmarshal([]byte(raw), &value)
	return value
}

package syntax

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"unicode"
)

// JSON is a value that is a JSON object or array. Package document decodes the strings of a file that parses as it is,
// since a reference there may have escapes. It uses this format for a file that has a reference outside any string.
var JSON = &Format{Files: []string{"*.json", "*.jsonc"}, Detect: isJSONText, Fields: jsonFields, Elsewhere: unparsed}

// unparsed is for a JSON or YAML file that does not parse.
var unparsed = only(func(secret string) bool { return isPlain(secret) && !strings.ContainsAny(secret, ",[]{}*!|") }, Refusal{
	`the file does not parse as JSON or YAML, and the secret has white space, a control character, a quote or one of \$#;<>&,[]{}*!|`,
	"put the reference between double quotes, and add encode=json",
})

// jsonEscape writes the inside of a double-quoted string, with only the sequences that JSON, YAML, TOML and Python read alike.
// It covers more than encoding/json does, because YAML folds or forbids some characters that JSON allows.
var jsonEscape = eachRune(jsonSequence)

func jsonSequence(r rune) string {
	switch {
	case r == '"', r == '\\':
		return `\` + string(r)
	case r == '\n':
		return `\n`
	case unicode.IsControl(r), r == '\u2028', r == '\u2029', r == '\uFEFF', r == 0xFFFE, r == 0xFFFF:
		return fmt.Sprintf(`\u%04x`, r)
	}
	return ""
}

// Outside a string, the author wants a secret that is JSON to stand as it is: a port's number, a whole object, or an array's elements.
var (
	jsonValue    = unless(func(secret string) bool { return json.Valid([]byte(secret)) }, JSONString)
	jsonElements = unless(func(secret string) bool { return json.Valid([]byte("[" + secret + "]")) }, jsonValue)
)

// isJSON wants a string in the value, since brackets alone may as well hold an IPv6 address.
func isJSON(value string) bool {
	return startsAsJSON(value) && strings.Contains(value, `"`) && isMaskedJSON(value)
}

func startsAsJSON(text string) bool {
	start := strings.TrimLeft(text, blanks)
	return strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")
}

// isMaskedJSON reports whether the text is JSON, once each reference outside a string is taken for a value.
// It allows comments and trailing commas, as .NET does.
func isMaskedJSON(text string) bool {
	strict := []byte(text)
	for start, end := range JSONSpans(text) {
		if text[start] == 'x' {
			copy(strict[start:], strings.Repeat("1", end-start))
		} else if strings.HasPrefix(text[start:], "//") || strings.HasPrefix(text[start:], "/*") {
			copy(strict[start:], strings.Repeat(" ", end-start))
		}
	}
	for at, c := range strict {
		if (c == ']' || c == '}') && bytes.HasSuffix(bytes.TrimRight(strict[:at], blanks), []byte(",")) {
			strict[bytes.LastIndexByte(strict[:at], ',')] = ' '
		}
	}
	return json.Valid(strict)
}

// JSONSpans yields the start and the end of each string, with its quotes, and of each masked reference or comment outside one.
func JSONSpans(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for at := seek(text, 0, `"x/`); at < len(text); {
			end := skip(text, at, "x")
			switch {
			case text[at] == '"':
				end = min(seekUnescaped(text, at+1, `"`)+1, len(text))
			case strings.HasPrefix(text[at:], "/*"):
				end = min(seekText(text, at+2, "*/")+2, len(text))
			case text[at] == '/':
				end = seek(text, at, "\n")
			}
			if !yield(at, end) {
				return
			}
			at = seek(text, end, `"x/`)
		}
	}
}

func jsonFields(text string) (fields []Field) {
	if !isMaskedJSON(text) {
		return nil
	}
	for start, end := range JSONSpans(text) {
		switch text[start] {
		case '"':
			fields = appendField(fields, text, Field{Start: start + 1, End: end - 1, Escape: jsonHidden})
		case 'x':
			bare := jsonValue
			if strings.HasSuffix(strings.TrimRight(text[:start], blanks), "[") && strings.HasPrefix(text[skip(text, end, blanks):], "]") {
				bare = jsonElements
			}
			fields = append(fields, Field{Start: start, End: end, Escape: unparsed, Rewrite: bare, Opaque: true})
		}
	}
	return fields
}

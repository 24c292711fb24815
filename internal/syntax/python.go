package syntax

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var python = &Format{
	Name:  "python",
	Files: []string{"*.py"},
	Detect: func(content string) bool {
		return strings.HasPrefix(content, "#!") && strings.Contains(content[:seek(content, 0, "\n")], "python")
	},
	Fields: pythonFields,
}

var (
	pythonText   = then(jsonEscape, replacing(`'`, `\'`))
	pythonBraces = replacing("{", "{{", "}", "}}")
	pythonValue  = unless(isPythonConstant, quoted(`"`, jsonEscape, `"`))
	pythonWord   = only(func(secret string) bool { return consistsOf(secret, alphanumeric+"_.") }, errSharesBareValue)

	errPythonRaw = Refusal{
		"the secret has a quote, a backslash or a control character, and the reference is in a raw string that has quotes of its own",
		"drop the string's r prefix",
	}
)

func isPythonConstant(value string) bool {
	return value == "True" || value == "False" || value == "None" || isDecimal(value)
}

func pythonBytes(secret string) (string, error) {
	var b strings.Builder
	for _, c := range []byte(secret) {
		if c < ' ' || c > '~' || c == '\\' || c == '"' || c == '\'' {
			fmt.Fprintf(&b, `\x%02x`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String(), nil
}

func pythonFields(text string) (fields []Field) {
	const wordChars = alphanumeric + "_."
	inStatement, depth := false, 0 // past a statement's first token, and inside how many brackets
	for at := skip(text, 0, " \t"); at < len(text); at = skip(text, at, " \t") {
		end := skip(text, at, wordChars)
		word := text[at:end]
		switch {
		case text[at] == '#':
			end = seek(text, at, "\n")
		case text[at] == '\\': // joins two lines
			end = seek(text, at, "\n") + 1
		case end < len(text) && (text[end] == '"' || text[end] == '\'') && isPythonPrefix(word):
			literal := pythonString{prefix: strings.ToLower(word), quote: openingQuote(text, end)}
			fields, end = literal.appendFields(fields, text, end+len(literal.quote))
		case word == "":
			depth = max(depth+strings.Count("([{", text[at:at+1])-strings.Count(")]}", text[at:at+1]), 0)
			end++
		case inStatement && mayHoldReference(word):
			f := Field{Start: at, End: end, Escape: pythonWord, Opaque: true}
			if consistsOf(word, "x") && !isAssignedTo(text, end) {
				f.Rewrite = pythonValue
			}
			fields = append(fields, f)
		}
		inStatement = text[at] != '\n' || depth > 0
		at = end
	}
	return fields
}

func isPythonPrefix(word string) bool {
	return slices.Contains([]string{"", "u", "r", "b", "f", "t", "br", "rb", "fr", "rf", "tr", "rt"}, strings.ToLower(word))
}

// A pythonString is how a literal opens.
type pythonString struct{ prefix, quote string }

func (s pythonString) isFormatted() bool { return strings.ContainsAny(s.prefix, "ft") }

// appendFields reads the literal whose text starts at start, and returns the offset after it.
// An f-string's {…} is code, so one that holds a reference is left out of the fields.
func (s pythonString) appendFields(fields []Field, text string, start int) ([]Field, int) {
	add := func(end int) {
		if body := text[start:end]; mayHoldReference(body) {
			f := Field{Start: start, End: end, Escape: s.escape(body)}
			if s.prefix == "" {
				f.ForJSON = f.Escape
			}
			fields = append(fields, f)
		}
	}
	at := start
	for at < len(text) && !strings.HasPrefix(text[at:], s.quote) && (text[at] != '\n' || len(s.quote) == 3) {
		switch rest := text[at:]; {
		case strings.HasPrefix(rest, "\\\r\n"):
			at += 3
		case strings.HasPrefix(rest, "{{"), rest[0] == '\\' && !strings.HasPrefix(rest, `\{`):
			at += 2
		case rest[0] == '{' && s.isFormatted():
			end := pythonExpressionEnd(text, at)
			if mayHoldReference(text[at:end]) {
				add(at)
				start = end
			}
			at = end
		default:
			at++
		}
	}
	add(min(at, len(text)))
	return fields, at + len(s.quote)
}

// pythonExpressionEnd returns the offset after the brace that closes the one at the offset given.
func pythonExpressionEnd(text string, at int) int {
	for depth := 0; at < len(text); at = seek(text, at+1, `{}"'`) {
		switch text[at] {
		case '{':
			depth++
		case '}':
			depth--
		default:
			at = seekUnescaped(text, at+1, text[at:at+1]+"\n")
		}
		if depth == 0 {
			return at + 1
		}
	}
	return len(text)
}

func (s pythonString) escape(body string) Escape {
	cooked, cookedPrefix, braces := pythonText, "", Escape(exact)
	if strings.Contains(s.prefix, "b") {
		cooked, cookedPrefix = pythonBytes, "b"
	}
	if s.isFormatted() {
		braces = pythonBraces
	}
	if !strings.Contains(s.prefix, "r") {
		return then(cooked, braces)
	}
	raw := then(only(s.holdsRaw, errPythonRaw), braces)
	if len(s.quote) == 3 && strings.Contains(body, s.quote[:1]) { // the author's quote could join the three that we add
		return raw
	}
	// A raw string has no escapes, but Python joins adjacent literals: r"a" "it\'s" r"b".
	return firstOf(raw, quoted(s.quote+" "+cookedPrefix+`"`, cooked, `" `+s.prefix+s.quote))
}

func (s pythonString) holdsRaw(secret string) bool {
	isSpecial := func(r rune) bool {
		return r == '\\' || r == rune(s.quote[0]) || unicode.IsControl(r) || r > '~' && strings.Contains(s.prefix, "b")
	}
	return utf8.ValidString(secret) && !strings.ContainsFunc(secret, isSpecial)
}

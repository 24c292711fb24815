package syntax

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var toml = &Format{
	Name:   "toml",
	Files:  []string{"*.toml", "telegraf.conf", "telegraf.d/*.conf", "influxdb.conf", "influxdb-meta.conf", "kapacitor.conf"},
	Fields: tomlFields,
}

var (
	// Telegraf and Vector expand $NAME before they parse.
	tomlBasic  = then(jsonEscape, replacing("$", `\u0024`))
	tomlString = quoted(`"`, tomlBasic, `"`)
	// After a backslash that ends a line, spaces are dropped.
	tomlMultiLine = then(tomlBasic, func(text string) (string, error) {
		if rest, found := strings.CutPrefix(text, " "); found {
			return `\u0020` + rest, nil
		}
		return text, nil
	})

	errTOMLLiteral = Refusal{
		"the reference shares a single-quoted string with other text, and the secret has a single quote, a $ or a control character",
		"use double quotes for the string",
	}
	tomlLiteral          = only(isTOMLLiteral, errTOMLLiteral)
	tomlMultiLineLiteral = only(func(secret string) bool {
		// A first line break would be dropped.
		return !strings.HasPrefix(secret, "\n") && isTOMLLiteral(strings.ReplaceAll(secret, "\n", ""))
	}, errTOMLLiteral)

	tomlValue = unless(func(value string) bool { return value == "true" || value == "false" || isDecimal(value) }, tomlString)
	tomlBare  = only(func(secret string) bool { return consistsOf(secret, alphanumeric+"_.:+-") }, errSharesBareValue)
)

var errSharesBareValue = Refusal{
	"the reference shares an unquoted value with other text, and the secret has white space or punctuation",
	"put the value between double quotes",
}

func isTOMLLiteral(value string) bool {
	return utf8.ValidString(value) && !strings.ContainsAny(value, "'$") && !strings.ContainsFunc(value, unicode.IsControl)
}

// isDecimal reports whether text is a number that prints as the same text, unlike 007, 1e3 or 1.10.
func isDecimal(text string) bool {
	if !strings.Contains(text, ".") {
		n, err := strconv.ParseInt(text, 10, 64)
		return err == nil && strconv.FormatInt(n, 10) == text
	}
	n, err := strconv.ParseFloat(text, 64)
	return err == nil && strconv.FormatFloat(n, 'f', -1, 64) == strings.TrimSuffix(text, ".0")
}

func tomlFields(text string) (fields []Field) {
	inValue, depth := false, 0 // after a line's =, and inside how many arrays and tables
	for at := 0; at < len(text); {
		next := at + 1
		switch text[at] {
		case '#':
			next = seek(text, at, "\n")
		case '\n':
			inValue = inValue && depth > 0
		case '=':
			inValue = true
		case '[', '{':
			depth++
		case ']', '}':
			depth = max(depth-1, 0)
		case '"', '\'':
			f := tomlStringAt(text, at)
			fields = appendField(fields, text, f)
			next = f.End + f.Quotes
		case ' ', '\t', '\r', ',':
			next = skip(text, at, " \t\r,")
		default:
			next = seek(text, at, blanks+`#=[]{},"'`)
			if inValue && !isAssignedTo(text, next) {
				fields = appendField(fields, text, Field{Start: at, End: next, Escape: tomlBare, Rewrite: tomlValue})
			}
		}
		at = next
	}
	return fields
}

// isAssignedTo reports whether the word that ends at end is followed by one =.
func isAssignedTo(text string, end int) bool {
	at := skip(text, end, " \t")
	return strings.HasPrefix(text[at:], "=") && !strings.HasPrefix(text[at:], "==")
}

func tomlStringAt(text string, at int) Field {
	quote := openingQuote(text, at)
	f := Field{Start: at + len(quote), Quotes: len(quote)}
	switch quote {
	case `"`:
		f.End, f.Escape = seekUnescaped(text, f.Start, "\"\n"), tomlBasic
	case `'`:
		f.End, f.Escape = seek(text, f.Start, "'\n"), tomlLiteral
	case `"""`:
		f.End, f.Escape = seekUnescaped(text, f.Start, `"`), tomlMultiLine
		for f.End < len(text) && !strings.HasPrefix(text[f.End:], quote) {
			f.End = seekUnescaped(text, f.End+1, `"`)
		}
	default:
		f.End, f.Escape = seekText(text, f.Start, quote), tomlMultiLineLiteral
	}
	if len(quote) == 3 { // the string itself may end in one or two quotes
		for extra := 0; extra < 2 && strings.HasPrefix(text[f.End:], quote+quote[:1]); extra++ {
			f.End++
		}
		f.At = tomlMultiLineAt(f)
	}
	if quote[0] == '\'' && strings.HasPrefix(text[f.End:], quote) {
		f.Rewrite = firstOf(quoted(quote, f.Escape, quote), tomlString)
	}
	return f
}

// tomlMultiLineAt writes a line break, which TOML drops, for an empty secret that starts a string. Else the author's own could be dropped.
func tomlMultiLineAt(f Field) func(Hole) *Field {
	first := f
	first.Escape = then(f.Escape, func(text string) (string, error) { return cmp.Or(text, "\n"), nil })
	return func(h Hole) *Field {
		if h.Start == f.Start {
			return &first
		}
		return &f
	}
}

package syntax

import (
	"slices"
	"strings"
)

// Kafka and the JDK read a JAAS entry with Java's StreamTokenizer: a.PlainLoginModule required username=app password="…";
var (
	jaas        = &Format{Fields: jaasFields(1), Elsewhere: exact}
	escapedJAAS = &Format{Fields: jaasFields(2), Elsewhere: exact} // in a string that is not decoded, two backslashes make one

	jaasFlags  = []string{"required", "requisite", "sufficient", "optional"}
	jaasString = replacing(`\`, `\\`, `"`, `\"`, `'`, `\'`, "\n", `\n`, "\r", `\r`)
	jaasOption = unless(isJAASWord, quoted(`"`, jaasString, `"`))
	jaasBare   = only(func(secret string) bool { return consistsOf(secret, jaasWord) }, errSharesBareValue)
)

const (
	jaasWord   = alphanumeric + "_.-"
	jaasBlanks = blanks + `\` // which joins the lines of a property
)

func isJAASWord(value string) bool { return skip(value, 0, letters) > 0 && consistsOf(value, jaasWord) }

func isJAAS(value string) bool { return seekJAAS(value, 0) < len(value) }

// seekJAAS returns where the options of the next entry start, after a class's name and a control flag, or the text's length.
func seekJAAS(text string, at int) int {
	for previous := ""; at < len(text); {
		word := text[at:seek(text, at, jaasBlanks)]
		at = skip(text, at+len(word), jaasBlanks)
		isFlag := func(flag string) bool { return strings.EqualFold(word, flag) }
		if strings.Contains(previous, "Module") && slices.ContainsFunc(jaasFlags, isFlag) {
			break
		}
		previous = word
	}
	return at
}

func jaasFields(backslashWidth int) func(string) []Field {
	return func(text string) (fields []Field) {
		at := 0 // a property's name may have told the format
		if isJAAS(text) {
			at = seekJAAS(text, 0)
		}
		for at < len(text) {
			end := seek(text, at, jaasBlanks+`"'=;`)
			switch {
			case end > at && strings.HasSuffix(strings.TrimRight(text[:at], " "), "="):
				fields = appendField(fields, text, Field{Start: at, End: end, Escape: jaasBare, Rewrite: jaasOption, Opaque: true})
				at = end
			case text[at] == '"' || text[at] == '\'':
				end = jaasStringEnd(text, at, backslashWidth)
				fields = appendField(fields, text, Field{Start: at + 1, End: end, Escape: jaasString})
				at = end + 1
			case text[at] == ';':
				at = seekJAAS(text, at)
			default: // a secret outside a value brings its own options
				at = max(end, at+1)
			}
		}
		return fields
	}
}

// jaasStringEnd returns the offset of the closing quote.
func jaasStringEnd(text string, opening, backslashWidth int) int {
	quote := text[opening : opening+1]
	for at := seek(text, opening+1, quote); at < len(text); at = seek(text, at+1, quote) {
		if backslashes := at - len(strings.TrimRight(text[:at], `\`)); backslashes/backslashWidth%2 == 0 {
			return at
		}
	}
	return len(text)
}

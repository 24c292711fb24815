package syntax

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

var (
	// properties is what java.util.Properties loads.
	properties = &Format{Files: []string{"*.properties"}, Fields: expanding(propertiesFields, false)}
	// springProperties are those whose usual readers expand ${…}.
	springProperties = &Format{
		Files:  []string{"application*.properties", "bootstrap*.properties", "log4j*.properties"},
		Fields: expanding(propertiesFields, true),
	}
)

// propertiesEscape is encode=properties, which suits a key too.
var propertiesEscape = eachRune(func(r rune) string {
	if strings.ContainsRune(" =:#!", r) {
		return `\` + string(r)
	}
	return javaSequence(r)
})

// javaSequence leaves only ASCII, because Java reads these files as Latin-1 or as UTF-8.
func javaSequence(r rune) (sequence string) {
	if r == '\\' {
		return `\\`
	}
	if r < ' ' || r > '~' {
		for _, unit := range utf16.AppendRune(nil, r) {
			sequence += fmt.Sprintf(`\u%04x`, unit)
		}
	}
	return sequence
}

// propertyValue escapes no more than Java needs, since scripts read such files too. Java would drop a first byte that is in separators.
func propertyValue(separators string) Escape {
	return then(eachRune(javaSequence), func(text string) (string, error) {
		if skip(text, 0, separators) > 0 {
			return `\` + text, nil
		}
		return text, nil
	})
}

var afterSign, afterBlank = propertyValue(" "), propertyValue(" =:")

func propertiesFields(text string) (fields []Field) {
	const spaces = " \t\f"
	for at := skip(text, 0, blanks+"\f"); at < len(text); at = skip(text, at, blanks+"\f") {
		if text[at] == '#' || text[at] == '!' {
			at = seek(text, at, "\r\n")
			continue
		}
		line := text[:propertyEnd(text, at)]
		keyEnd := seekUnescaped(line, at, spaces+"=:")
		value := Field{Start: skip(line, keyEnd, spaces), End: len(line), Escape: afterBlank}
		if skip(line, value.Start, "=:") > value.Start {
			value.Start, value.Escape = skip(line, value.Start+1, spaces), afterSign
		}
		if strings.HasSuffix(line[at:keyEnd], "jaas.config") {
			fields = append(fields, jaasFields(line, value.Start)...)
		} else {
			fields = appendField(fields, line, value)
		}
		at = len(line)
	}
	return fields
}

// propertyEnd returns the end of a line, and of those that a backslash joins to it.
func propertyEnd(text string, at int) int {
	at = seekUnescaped(text, at, "\r\n")
	for strings.HasPrefix(text[at:], "\n") && text[at-1] == '\r' { // the backslash took only the CR
		at = seekUnescaped(text, at+1, "\r\n")
	}
	return at
}

// Kafka reads a JAAS entry with Java's StreamTokenizer, once Properties has decoded it.
var (
	jaasString = replacing(`\`, `\\`, `"`, `\"`, `'`, `\'`, "\n", `\n`, "\r", `\r`)
	jaasQuoted = then(jaasString, afterSign)
	jaasOption = then(unless(isJAASWord, quoted(`"`, jaasString, `"`)), afterSign)
	jaasBare   = then(plain, afterSign)
)

func isJAASWord(value string) bool {
	return skip(value, 0, letters) > 0 && consistsOf(value, alphanumeric+"_.-")
}

// jaasFields returns the fields of a value such as: PlainLoginModule required username=app password="…";
func jaasFields(line string, at int) (fields []Field) {
	if at < len(line) && consistsOf(line[at:], "x") { // the secret is the whole entry
		return []Field{{Start: at, End: len(line), Escape: afterSign}}
	}
	for at < len(line) {
		end := seek(line, at, blanks+`"'\=;`)
		switch {
		case end > at:
			word := Field{Start: at, End: end, Escape: jaasBare, Opaque: true}
			if line[at-1] == '=' {
				word.Rewrite = jaasOption
			}
			fields = append(fields, word)
			at = end
		case line[at] == '"' || line[at] == '\'':
			end = jaasStringEnd(line, at)
			fields = append(fields, Field{Start: at + 1, End: end, Escape: jaasQuoted})
			at = end + 1
		default:
			at++
		}
	}
	return fields
}

// jaasStringEnd returns the offset of the closing quote. It takes two of the file's backslashes to make one of JAAS's.
func jaasStringEnd(line string, opening int) int {
	quote := line[opening : opening+1]
	for at := seek(line, opening+1, quote); at < len(line); at = seek(line, at+1, quote) {
		if backslashes := at - len(strings.TrimRight(line[:at], `\`)); backslashes/2%2 == 0 {
			return at
		}
	}
	return len(line)
}

package syntax

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
)

// The library refuses some valid YAML. Its next major version takes more of that, but not all, and refuses files that this one reads.
// So it is given a stand-in: the same text with single characters replaced, in which every node keeps its line and column.
//
//	%YAML 1.2              #YAML 1.2
//	---                    ---
//	a: &b.c [d?e, "\/"]    a: &b_c [d¿e, "¦/"]     ¿ and ¦ are private-use characters, which reveal turns back

// hidden, plus a character below U+0100, is the private-use character that stands in for it.
const hidden = 0x10FE00

func isHidden(r rune) bool { return r&^0xFF == hidden }

// standIn returns the text itself if it knows nothing to replace.
func standIn(text string) string {
	if strings.ContainsFunc(text, isHidden) {
		return text
	}
	var b strings.Builder
	b.Grow(len(text))
	hasDirectives := hasDocumentStart(text) // which must follow them
	inPrologue := true
	for line := range strings.Lines(text) {
		content := strings.TrimSpace(line)
		if hasDirectives && inPrologue && line[0] == '%' && !strings.HasPrefix(line, "%TAG") {
			line = "#" + line[1:]
		}
		hasNoNode := content == "" || content[0] == '#' || line[0] == '%'
		inPrologue = inPrologue && hasNoNode || strings.HasPrefix(line, "...")
		hideLine(&b, alterLine(line))
	}
	return b.String()
}

// hideLine makes the replacements that can be undone, so it need not know whether it is inside a scalar.
func hideLine(b *strings.Builder, line string) {
	escaped := false
	for i, r := range line {
		rest := line[i:]
		hasNext := len(rest) > 1 && strings.IndexByte(blanks, rest[1]) < 0
		hasPrevious := i > 0 && strings.IndexByte(blanks+"[{,", line[i-1]) < 0
		switch {
		case r == '\\' && !escaped && isJSONOnlyEscape(rest),
			r == '?' && (hasNext || hasPrevious),
			r == ':' && hasNext && startsFlowNode(line[:i]),
			r >= 0x7F && unicode.IsControl(r) && r != '\u0085':
			b.WriteRune(hidden + r)
		case r == unicode.ReplacementChar && !strings.HasPrefix(rest, "\uFFFD"):
			b.WriteByte(line[i]) // not UTF-8, for the library to refuse
		default:
			b.WriteRune(r)
		}
		escaped = r == '\\' && !escaped
	}
}

// startsFlowNode reports whether a node inside [] or {} could start after the text.
func startsFlowNode(before string) bool {
	trimmed := strings.TrimRight(before, " ")
	afterKey := trimmed != before && strings.HasSuffix(trimmed, ":")
	return afterKey || trimmed != "" && strings.ContainsRune("[{,", rune(trimmed[len(trimmed)-1]))
}

// isJSONOnlyEscape reports whether text starts with \/ or with half of a surrogate pair.
func isJSONOnlyEscape(text string) bool {
	return strings.HasPrefix(text, `\/`) || utf16.IsSurrogate(escapedUnit(text))
}

// escapedUnit returns the value of the \uXXXX that starts text, or 0.
func escapedUnit(text string) rune {
	if len(text) < len(`\uXXXX`) || !strings.HasPrefix(text, `\u`) {
		return 0
	}
	unit, _ := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit)
}

var hiddenEscape = sync.OnceValue(func() *regexp.Regexp {
	backslash := string(rune(hidden + '\\'))
	return regexp.MustCompile(backslash + `(/|u....(` + backslash + `u....)?)`)
})

// reveal undoes hideLine in a scalar's value. Between double quotes, that includes reading the escapes that were hidden.
func reveal(value string, doubleQuoted bool) string {
	unhide := func(r rune) rune {
		if isHidden(r) {
			return r - hidden
		}
		return r
	}
	if doubleQuoted {
		value = hiddenEscape().ReplaceAllStringFunc(value, func(escape string) (text string) {
			_ = json.Unmarshal([]byte(`"`+strings.Map(unhide, escape)+`"`), &text) // isJSONOnlyEscape has validated it
			return text
		})
	}
	return strings.Map(unhide, value)
}

// anchorName matches an anchor or an alias whose name has a dot or a slash.
var anchorName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[ \[{,])[&*][\w-]+[./][\w./-]*`) })

// alterLine makes the replacements that cannot be undone: a space for a tab that indents nothing, and _ in an anchor's name.
func alterLine(line string) string {
	rest := strings.TrimLeft(line, " \t-")
	lead := line[:len(line)-len(rest)]
	hasNoNode := strings.TrimSpace(rest) == "" || rest[0] == '#'
	if hasNoNode || strings.HasPrefix(strings.TrimLeft(lead, " "), "-") {
		line = strings.ReplaceAll(lead, "\t", " ") + rest
	}
	if !strings.ContainsAny(line, "&*") {
		return line
	}
	return anchorName().ReplaceAllStringFunc(line, func(name string) string {
		return strings.ReplaceAll(strings.ReplaceAll(name, ".", "_"), "/", "_")
	})
}

// isAltered reports whether alterLine has changed a scalar's raw text, so that the library has read another value.
func isAltered(raw string) bool {
	for line := range strings.Lines(raw) {
		if alterLine(line) != line {
			return true
		}
	}
	return false
}

package document

import (
	"errors"
	"strconv"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
)

// MayHaveReference is a quick way to rule a text out.
func MayHaveReference(content string) bool {
	return isUTF16(content) || isFound(content, reference.IsMentioned)
}

// HasReference is false for a text that has no reference in any format. It allows for one behind escapes, as in "sm:\/\/p\/s".
func HasReference(text string) bool { return isFound(text, reference.IsInFile) }

// needsParsing also rules out a text whose references are all in sentences, which stay as they are in every format.
func needsParsing(text string) bool { return isFound(text, reference.AnyText.Has) }

// The spellings of a scheme that are resolved are few, so that an admission policy can find them all.
var errSpelling = errors.New(`its scheme is written with a backslash, which is read only as \/ in JSON or YAML; write it plainly`)

// hidesScheme reports whether a string's raw text spells one of the schemes in its value in a way that is not resolved.
func hidesScheme(raw, value string) bool {
	count := func(text string) int { return reference.CountMentions(strings.ReplaceAll(text, `\/`, "/")) }
	return strings.Contains(raw, `\`) && count(value) > count(raw)
}

// hasEscapedReference reports whether a text has a reference that only its own reader's escapes would show, as in sm\://p/s.
func (l layer) hasEscapedReference(text string) bool {
	unescaped := unescape(text)
	return reference.CountMentions(unescaped) > reference.CountMentions(text) && len(l.text.Find(unescaped)) > len(l.text.Find(text))
}

// isFound looks in a text, and in what each layer of strings could decode it to.
func isFound(text string, found func(string) bool) bool {
	for range maxDepth {
		if found(text) {
			return true
		}
		if !strings.Contains(text, `\`) {
			return false
		}
		text = unescape(text)
	}
	return found(text)
}

// isUTF16 looks for a byte order mark. Windows PowerShell saves such files, and they would otherwise pass for binary.
func isUTF16(content string) bool {
	return strings.HasPrefix(content, "\xFF\xFE") || strings.HasPrefix(content, "\xFE\xFF")
}

// unescape reads the escapes of JSON and YAML wherever they stand, as exactly as finding a reference needs.
func unescape(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	for {
		before, rest, _ := strings.Cut(text, `\`)
		b.WriteString(before)
		if rest == "" {
			return b.String()
		}
		char, _, tail, err := strconv.UnquoteChar(text[len(before):], '"')
		switch {
		case rest[0] == '/', rest[0] == ':': // Java writes \: in a properties file
			b.WriteByte(rest[0])
			text = rest[1:]
		case rest[0] == '\n' || rest[0] == '\r': // YAML joins the lines
			text = strings.TrimLeft(rest, " \t\r\n")
		case err == nil:
			b.WriteRune(char)
			text = tail
		default: // no other escape is a part of a reference
			b.WriteByte(' ')
			text = rest[1:]
		}
	}
}

package document

import (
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

// hasReference also rules out a found file that has only placeholders, which are prose wherever they stand.
func (l layer) hasReference(text string) bool {
	if l.found {
		return isFound(text, reference.HasMoreThanPlaceholders)
	}
	return HasReference(text)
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
		case rest[0] == '/':
			b.WriteByte('/')
			text = rest[1:]
		case rest[0] == '\n' || rest[0] == '\r': // YAML joins the lines
			text = strings.TrimLeft(rest, " \t\r\n")
		case err == nil:
			b.WriteRune(char)
			text = tail
		default: // none of the others is a part of a reference
			b.WriteByte(' ')
			text = rest[1:]
		}
	}
}

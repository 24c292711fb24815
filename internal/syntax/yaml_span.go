package syntax

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The library tells the line and column at which a node starts. This file finds the bytes of a scalar that it has parsed.

const (
	// yamlBreaks are the characters that end a line for the library.
	yamlBreaks = "\n\r\u0085\u2028\u2029"
	yamlBlanks = " \t" + yamlBreaks
)

// A yamlCursor turns the library's lines and columns into offsets, in one pass over the text.
type yamlCursor struct {
	text                 string
	offset, line, column int
}

func (c yamlCursor) moveTo(line, column int) yamlCursor {
	for c.offset < len(c.text) && c.isBefore(line, column) {
		c.step()
	}
	return c
}

func (c yamlCursor) advance(offset int) yamlCursor {
	for c.offset < offset {
		c.step()
	}
	return c
}

func (c yamlCursor) isBefore(line, column int) bool {
	return c.line < line || c.line == line && c.column < column
}

func (c *yamlCursor) step() {
	r, width := utf8.DecodeRuneInString(c.text[c.offset:])
	c.offset += width
	c.column++
	if (r < ' ' || r > '~') && strings.ContainsRune(yamlBreaks, r) {
		if r == '\r' && strings.HasPrefix(c.text[c.offset:], "\n") {
			c.offset++
		}
		c.line, c.column = c.line+1, 1
	}
}

// scalarAt returns where a scalar is written, given where its node starts.
func scalarAt(content string, at int, node *yaml.Node) (s Scalar, ok bool) {
	rest := skipProperties(content[at:])
	s.Start = len(content) - len(rest)
	switch {
	case node.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		rest, ok = skipQuotedScalar(rest)
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		// A header on a line of its own may be as far left as its key, and a quoted string may not.
		last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(content[:s.Start], " "))
		if strings.ContainsRune(yamlBreaks, last) {
			s.before = " "
		}
		header, body := cutYAMLLine(rest)
		if comment := strings.IndexByte(header, '#'); comment >= 0 {
			s.after = " " + header[comment:]
		}
		rest, ok = skipUnquotedScalar(body, node.Value)
		// Blank lines at its end may hold tabs, which are not allowed outside a string.
		lastTab := strings.LastIndexByte(leadingBlanks(rest), '\t')
		rest = strings.TrimLeft(rest[lastTab+1:], " ")
	default:
		rest, ok = skipUnquotedScalar(rest, node.Value)
		// The lines after it may start with tabs, which a quoted string's may not.
		trailing := leadingBlanks(rest)
		line, later := cutYAMLLine(trailing)
		if strings.Contains(later, "\t") {
			s.after = line + strings.ReplaceAll(later, "\t", " ")
			rest = rest[len(trailing):]
		}
	}
	s.End = len(content) - len(rest)
	return s, ok
}

func leadingBlanks(text string) string {
	return text[:len(text)-len(strings.TrimLeft(text, yamlBlanks))]
}

// cutYAMLLine splits text before its first line break.
func cutYAMLLine(text string) (line, rest string) { return cutAny(text, yamlBreaks) }

func cutAny(text, chars string) (before, rest string) {
	if i := strings.IndexAny(text, chars); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

// skipProperties skips a node's anchor and tag, and any comment after them.
func skipProperties(text string) string {
	for text != "" && (text[0] == '&' || text[0] == '!' || text[0] == '#') {
		if text[0] == '#' {
			_, text = cutYAMLLine(text)
		} else {
			_, text = cutAny(text, yamlBlanks)
		}
		text = strings.TrimLeft(text, yamlBlanks)
	}
	return text
}

// skipQuotedScalar skips a quoted scalar. It reports false if there is none, or it is not closed.
func skipQuotedScalar(text string) (rest string, ok bool) {
	if strings.HasPrefix(text, "'") {
		return strings.CutPrefix(text[seekUndoubled(text, 1, "'"):], "'")
	}
	rest, closes := strings.CutPrefix(text[seekUnescaped(text, 1, `"`):], `"`)
	return rest, closes && text[0] == '"'
}

// skipUnquotedScalar skips a plain or block scalar. These have no escapes, so their text differs from their value only in white space.
func skipUnquotedScalar(text, value string) (rest string, ok bool) {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(yamlBlanks, r) }) {
		text, ok = strings.CutPrefix(strings.TrimLeft(text, yamlBlanks), word)
		if !ok {
			break
		}
	}
	return text, ok
}

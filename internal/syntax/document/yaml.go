package document

import (
	"errors"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/keyferry/keyferry/internal/reference"
)

const (
	// lineBreaks are the characters that end a line for the YAML library.
	lineBreaks = "\n\r\u0085\u2028\u2029"
	blanks     = " \t" + lineBreaks

	// maxKeyBytes is a little under YAML's limit for a key on one line.
	maxKeyBytes = 1000
)

// yamlStrings returns the strings that have references, and false if content[start:] is not YAML. Comments are left alone.
func yamlStrings(content string, start int) (regions []region, parses bool) {
	decoder := yaml.NewDecoder(strings.NewReader(content[start:]))
	at := cursor{text: content, offset: start, line: 1, column: 1}
	for {
		var root yaml.Node // decoding into a Node does not expand aliases
		if err := decoder.Decode(&root); err != nil {
			return regions, errors.Is(err, io.EOF)
		}
		for node, isKey := range scalars(&root) {
			matches := reference.FindInFile(node.Value)
			if matches == nil {
				continue
			}
			at = at.moveTo(node.Line, node.Column)
			r, ok := span(content, at.offset, node)
			if !ok {
				return nil, false
			}
			if r.text, r.matches = node.Value, matches; isKey {
				r.maxBytes = maxKeyBytes
			}
			regions = append(regions, quotedString(content, r)...)
		}
	}
}

// scalars yields the scalars under root in the file's order, and whether each is a mapping's key.
func scalars(root *yaml.Node) iter.Seq2[*yaml.Node, bool] {
	return func(yield func(*yaml.Node, bool) bool) {
		var walk func(node *yaml.Node, isKey bool) bool
		walk = func(node *yaml.Node, isKey bool) bool {
			for i, child := range node.Content {
				if !walk(child, isKey || node.Kind == yaml.MappingNode && i%2 == 0) {
					return false
				}
			}
			return node.Kind != yaml.ScalarNode || yield(node, isKey)
		}
		walk(root, false)
	}
}

// A cursor turns the library's lines and columns into offsets, in one pass over the text.
type cursor struct {
	text                 string
	offset, line, column int
}

func (c cursor) moveTo(line, column int) cursor {
	for c.offset < len(c.text) && (c.line < line || c.line == line && c.column < column) {
		r, width := utf8.DecodeRuneInString(c.text[c.offset:])
		if c.offset, c.column = c.offset+width, c.column+1; strings.ContainsRune(lineBreaks, r) {
			if r == '\r' && strings.HasPrefix(c.text[c.offset:], "\n") {
				c.offset++
			}
			c.line, c.column = c.line+1, 1
		}
	}
	return c
}

// span returns where a scalar is written. The library has parsed it, and tells only where it starts.
func span(content string, at int, node *yaml.Node) (r region, ok bool) {
	rest := skipProperties(content[at:])
	r.start = len(content) - len(rest)
	switch {
	case node.Style&yaml.DoubleQuotedStyle != 0:
		rest, ok = skipQuoted(rest, `"`, `\`)
	case node.Style&yaml.SingleQuotedStyle != 0:
		rest, ok = skipQuoted(rest, `'`, `''`)
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		// A header on a line of its own may be as far left as its key, and a quoted string may not.
		if last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(content[:r.start], " ")); strings.ContainsRune(lineBreaks, last) {
			r.before = " "
		}
		header, body := cutLine(rest)
		if comment := strings.IndexByte(header, '#'); comment >= 0 {
			r.after = " " + header[comment:]
		}
		if rest, ok = skipValue(body, node.Value); ok {
			// Blank lines at its end may hold tabs, which are not allowed outside a string.
			trailing := rest[:len(rest)-len(strings.TrimLeft(rest, blanks))]
			rest = strings.TrimLeft(rest[strings.LastIndexByte(trailing, '\t')+1:], " ")
		}
	default:
		rest, ok = skipValue(rest, node.Value)
		// The lines after it may start with tabs, which a quoted string's may not.
		trailing := rest[:len(rest)-len(strings.TrimLeft(rest, blanks))]
		if line, later := cutLine(trailing); strings.Contains(later, "\t") {
			r.after, rest = line+strings.ReplaceAll(later, "\t", " "), rest[len(trailing):]
		}
	}
	r.end = len(content) - len(rest)
	return r, ok
}

// cutLine splits text before its first line break.
func cutLine(text string) (line, rest string) { return cutAny(text, lineBreaks) }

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
			_, text = cutLine(text)
		} else {
			_, text = cutAny(text, blanks)
		}
		text = strings.TrimLeft(text, blanks)
	}
	return text
}

// skipQuoted skips a quoted scalar. Its escapes start with escape, and are two bytes long as far as quotes are concerned.
func skipQuoted(text, quote, escape string) (rest string, ok bool) {
	for rest, ok = strings.CutPrefix(text, quote); ok && rest != ""; rest = rest[1:] {
		if strings.HasPrefix(rest, escape) && len(rest) > 1 {
			rest = rest[1:]
		} else if strings.HasPrefix(rest, quote) {
			return rest[1:], true
		}
	}
	return "", false
}

// skipValue skips a plain or block scalar. These have no escapes, so their text differs from their value only in white space.
func skipValue(text, value string) (rest string, ok bool) {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(blanks, r) }) {
		if text, ok = strings.CutPrefix(strings.TrimLeft(text, blanks), word); !ok {
			break
		}
	}
	return text, ok
}

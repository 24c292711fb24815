package reference

import (
	"iter"
	"slices"
	"strings"
)

// A Text says what kind of text is searched. That decides what a comment is, and how readily words are taken for a sentence.
type Text struct {
	Kind Kind
	// Comments has the marks that start a comment in this format, besides those that do in most.
	Comments []string
	// HasNoComments is for a string of one line, and for a search that must miss nothing.
	HasNoComments bool
}

// A Kind is a kind of text.
type Kind int

// The kinds.
const (
	// Settings is a config file or a script. Its lines are words too, so a sentence there has to show itself.
	Settings Kind = iota
	// Lines is a string of several lines, which may be either.
	Lines
	// Prose is a string of one line, the text of an element or an echo, or a text file.
	Prose
)

// StringText returns the Text of a variable's value, or of a string that a file's parser has decoded.
func StringText(value string) Text {
	if strings.Contains(strings.TrimSpace(value), "\n") {
		return Text{Kind: Lines}
	}
	return Text{Kind: Prose, HasNoComments: true}
}

// The marks that start a comment in most formats. An .npmrc's settings start with //HOST, and a flag with --.
var (
	lineComments     = []string{"#", ";", "// ", "/// ", "-- ", "%% "}
	trailingComments = []string{"# ", "// "}
	blockComments    = [...]struct{ open, close string }{{"<!--", "-->"}, {"/* ", "*/"}, {"/*\n", "*/"}, {"/*\r", "*/"}, {"/**", "*/"}}
)

// A place is a mention, with what a pass from the start of its text has found there.
type place struct {
	mention
	next      int // where the next mention starts, or the text's length. Reading no further keeps a scan linear.
	inComment bool
	kind      Kind // of the words around it
	from      int  // where those start: at its line, its quote or its element
	closer    byte // what ends them before the line does, if anything
}

// places yields each mention in the text.
func (t Text) places(text string) iter.Seq[place] {
	return func(yield func(place) bool) {
		r := reader{Text: t, text: text}
		for m, next := range withNext(text) {
			r.moveTo(m.start)
			p := place{mention: m, next: next, inComment: r.at < r.commentEnd, kind: t.Kind, from: r.line}
			switch {
			case r.quote != 0:
				p.kind, p.from, p.closer = Prose, r.quoted, r.quote
			case r.element > r.line && !r.inTag:
				p.kind, p.from, p.closer = Prose, r.element, '<'
			}
			if !yield(p) {
				return
			}
		}
	}
}

// A reader follows the quotes, the tags and the comments of a text whose format it does not know. No quote outlasts its line.
type reader struct {
	Text
	text string
	at   int

	line, quoted, element int // where the current one starts
	first                 int // the line's first byte that is not blank, once it has been reached
	quote                 byte
	inTag                 bool
	commentEnd            int
	unclosed              [len(blockComments)]bool // no closer follows
}

func (r *reader) moveTo(offset int) {
	for ; r.at < offset; r.at++ {
		c := r.text[r.at]
		if c == '\n' {
			r.line, r.first, r.quote, r.inTag = r.at+1, r.at+1, 0, false
			continue
		}
		switch {
		case r.at < r.commentEnd:
		case r.quote != 0:
			r.readQuoted(c, offset)
		case c == ' ' || c == '\t':
			if r.first == r.at {
				r.first++
			}
		default:
			r.read(c)
		}
	}
}

func (r *reader) readQuoted(c byte, limit int) {
	if c == r.quote {
		r.quote = 0
	} else if c == '\\' && r.at+1 < limit && r.text[r.at+1] != '\n' {
		r.at++
	}
}

func (r *reader) read(c byte) {
	if r.commentEnd = r.endOfComment(); r.commentEnd > r.at {
		return
	}
	isApostrophe := c == '\'' && r.at > 0 && consistsOf(r.text[r.at-1:r.at], letters|digits, "")
	switch {
	case isDelimiter(rune(c)) && c > ' ' && c < 0x80 && !isApostrophe:
		r.quote, r.quoted = c, r.at+1
	case c == '<':
		r.inTag = consistsOf(r.text[r.at+1:min(r.at+2, len(r.text))], letters, "/")
	case c == '>' && r.inTag:
		r.inTag, r.element = false, r.at+1
	}
}

// endOfComment returns where the comment that starts here ends, or 0 if none does.
func (r *reader) endOfComment() int {
	rest := r.text[r.at:]
	if r.HasNoComments || consistsOf(rest[:1], letters|digits, "") {
		return 0
	}
	startsLine := r.at == r.first
	followsBlank := startsLine || r.text[r.at-1] == ' ' || r.text[r.at-1] == '\t'
	for i, block := range blockComments {
		if !strings.HasPrefix(rest, block.open) || r.unclosed[i] || !followsBlank && rest[0] != '<' {
			continue
		}
		length := strings.Index(rest[2:], block.close)
		if r.unclosed[i] = length < 0; length >= 0 {
			return r.at + 2 + length + len(block.close)
		}
	}
	starts := func(marks []string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(rest, mark) })
	}
	isMarkup := r.text[r.first] == '<'
	switch {
	case startsLine && starts(lineComments) && !strings.HasPrefix(rest, "#define "):
	case followsBlank && (starts(r.Comments) || starts(trailingComments) && !isMarkup):
	default:
		return 0
	}
	line, _, _ := strings.Cut(rest, "\n")
	return r.at + len(line)
}

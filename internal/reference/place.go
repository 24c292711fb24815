package reference

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// A place is a mention, with what a pass from the start of its text has found there.
type place struct {
	mention
	next      int // where the next mention starts, or the text's length. Reading no further keeps a scan linear.
	inComment bool
	Text
	line   int  // where its line starts
	kind   kind // of the words around it
	from   int  // where those start: at its line, its quote or its element
	closer byte // what ends them before the line does, if anything
}

// places yields each mention in the text.
func (t Text) places(text string) iter.Seq[place] {
	return func(yield func(place) bool) {
		r := reader{comments: cmp.Or(t.comments, &usualComments), text: text}
		for m, next := range withNext(text) {
			r.moveTo(m.start)
			p := place{mention: m, next: next, inComment: r.at < r.commentEnd, Text: t, line: r.line, kind: t.overall, from: r.line}
			switch {
			case r.quote != 0:
				p.kind, p.from, p.closer = prose, r.quoted, r.quote
			case r.element > r.line && !r.inTag:
				p.kind, p.from, p.closer = prose, r.element, '<'
			}
			if !yield(p) {
				return
			}
		}
	}
}

// A reader follows the quotes, the tags and the comments of a text whose format it does not know. No quote outlasts its line.
type reader struct {
	*comments
	text string
	at   int

	line, quoted, element int // where the current one starts
	first                 int // the line's first byte that is not blank, once it has been reached
	quote                 byte
	inTag                 bool
	commentEnd            int
	blockFrom, markupFrom int // no such comment starts before these, which keeps the search for its end linear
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
	isSetOff := r.at == r.first || strings.IndexByte(" \t;", r.text[r.at-1]) >= 0
	switch {
	case consistsOf(rest[:1], letters|digits, ""):
	case r.markup && r.at >= r.markupFrom && strings.HasPrefix(rest, "<!--"):
		if length := strings.Index(rest, "-->"); length >= 0 {
			return r.at + length + len("-->")
		}
		r.markupFrom = len(r.text)
	case !isSetOff:
	case r.block && r.at >= r.blockFrom && strings.HasPrefix(rest, "/*") && !strings.HasPrefix(rest, "/*!"): // MySQL runs /*!
		return r.endOfBlock()
	case r.startsLineComment(rest):
		line, _, _ := strings.Cut(rest, "\n")
		return r.at + len(line)
	}
	return 0
}

// endOfBlock tells a comment from two globs, such as /** and /a/*/b, by its end.
func (r *reader) endOfBlock() int {
	inside, after, isClosed := strings.Cut(r.text[r.at+2:], "*/")
	r.blockFrom = len(r.text) - len(after)
	isGlob := consistsOf(lastByte(strings.TrimRight(inside, "*")), 0, "/.") || consistsOf(after[:min(1, len(after))], letters|digits, "*")
	if !isClosed || isGlob && r.comments == &usualComments {
		return 0
	}
	return r.blockFrom
}

func (r *reader) startsLineComment(rest string) bool {
	if r.comments != &usualComments {
		// In dsn = Server=db ; Password=x, few readers see a comment.
		isConnectionString := rest[0] == ';' && strings.Count(r.text[max(r.first, r.at-maxContext):r.at], "=") > 1
		return startsWithAny(rest, r.trailing) && !isConnectionString || r.at == r.first && startsWithAny(rest, r.leading)
	}
	if r.at > r.first {
		endsStatement := rest[0] == '#' && strings.HasSuffix(strings.TrimRight(r.text[r.first:r.at], " \t"), ";")
		return endsStatement || startsWithAny(rest, r.trailing) && r.text[r.first] != '<'
	}
	if name, isSlashed := strings.CutPrefix(rest, "//"); isSlashed {
		end := strings.IndexAny(name, " \t\n=/:")
		return end >= 0 && name[end] != '/' && name[end] != ':' || startsWithAny(rest, r.leading)
	}
	isContinued := strings.HasSuffix(strings.TrimRight(r.text[max(0, r.line-3):r.line], "\r\n"), `\`)
	return startsWithAny(rest, r.leading) && !strings.HasPrefix(rest, "#define ") && (rest[0] == '#' || !isContinued)
}

func lastByte(text string) string { return text[max(0, len(text)-1):] }

func startsWithAny(text string, marks []string) bool {
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(text, mark) })
}

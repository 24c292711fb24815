package reference

import (
	"errors"
	"iter"
	"net/url"
	"strings"
)

// A Match is a part of a text that the runner replaces: a reference, or an escape.
type Match struct {
	Start, End int
	Reference
	// Err says why the reference cannot be resolved.
	Err error
	// Escape is set for the start of $$(sm://…), which stands for the text $(sm://…). Literal replaces it.
	Escape  bool
	Literal string
	// Whole is set if the text has nothing else, apart from white space. The match then covers all of it.
	Whole bool
	// PercentEncoded is set if the reference is, as by Helm's urlquery.
	PercentEncoded bool
	// InList says that the reference is bare, and that a comma sets it off.
	InList bool
}

// read parses a reference as it is written. A chart may have encoded it, as it would have encoded the secret.
func (m *Match) read(written string, encoded bool) {
	if encoded {
		var err error
		if written, err = url.QueryUnescape(written); err != nil {
			m.Err = errEscape
			return
		}
		m.PercentEncoded = true
	}
	m.Reference, m.Err = parse(strings.Clone(written)) // or the name of a secret would keep a whole file in memory
}

// maxValueBytes is the most that Linux passes in one variable or argument.
const maxValueBytes = 128 << 10

var errTooLong = errors.New("it is in a value of over 128 KiB, which no variable or argument can hold; use a mounted file")

// WithoutFields refuses fields=all in each of the matches, for a place other than a variable's whole value.
func WithoutFields(matches []Match) []Match {
	for i := range matches {
		if matches[i].AllFields {
			matches[i].Err = errors.New("fields=all makes variables, so it must be a variable's whole value; use key=NAME")
		}
	}
	return matches
}

// A Scope says which bare references count in a variable's value or an argument. $(REFERENCE) always does.
type Scope int

// The scopes.
const (
	// NoBare is for a Pod from before format 7.
	NoBare Scope = iota
	// InURLs is for a Pod's own text, where a program may want a reference's name. Only a URL's user and password count.
	InURLs
	// AllBare is for the text of a Secret or a ConfigMap. It is read as a string in a file is.
	AllBare
)

// Find is InURLs.Find.
func Find(text string) []Match { return InURLs.Find(text) }

// matches yields what read makes of each place, unless that does not count or is inside the match before it.
func (t Text) matches(text string, read func(place, string) (Match, bool)) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		end := 0
		for p := range t.places(text) {
			match, counts := read(p, text)
			if !counts || match.Start < end {
				continue
			}
			if end = match.End; !yield(match) {
				return
			}
		}
	}
}

// match reads the reference or the escape at a place, if it counts.
func (s Scope) match(p place, text string) (match Match, counts bool) {
	switch start := p.opener(text); {
	case s == AllBare:
		return p.match(text)
	case start >= 0:
		return inline(text, p.mention, start), true
	case s == InURLs:
		return inURL(text, p.mention, p.next)
	}
	return match, false
}

// Find returns the references in a variable's value or an argument, in order.
func (s Scope) Find(text string) []Match {
	var matches []Match
	for match := range StringText(text).matches(text, s.match) {
		switch {
		case len(text) > maxValueBytes:
			return []Match{{End: len(text), Err: errTooLong}}
		case match.hasIdleMode():
			match.Reference, match.Err = Reference{}, errMode
		}
		matches = append(matches, match)
	}
	isSingle := len(matches) == 1 && !matches[0].PercentEncoded && !matches[0].Escape
	if isSingle && strings.TrimSpace(text) == text[matches[0].Start:matches[0].End] {
		matches[0].Start, matches[0].End, matches[0].Whole = 0, len(text), true
	} else {
		matches = WithoutFields(matches)
	}
	return matches
}

// HasInline reports whether Find would find anything.
func HasInline(text string) bool {
	for m, next := range withNext(text) {
		if _, counts := InURLs.match(place{mention: m, next: next}, text); counts {
			return true
		}
	}
	return false
}

// inline reads the $(…) that opens at start.
func inline(text string, m mention, start int) Match {
	if dollar := charAt(text, start, '$'); charBefore(text, start, '$') == dollar {
		return Match{Start: start - dollar, End: m.end, Escape: true, Literal: text[start:m.end]}
	}
	match := Match{Start: start, End: m.end}
	encoded := m.encoded || m.start-start > len("$(")
	end, width := closer(text, m.end, encoded)
	if width == 0 {
		match.Err = errors.New("its $( has no closing ); it cannot hold a line break, a bracket or another $(…)")
		return match
	}
	match.End = end + width
	match.read(text[m.start:end], encoded)
	return match
}

// closer returns the place and the width of the ) that ends a reference. The width is 0 if there is none.
func closer(text string, at int, encoded bool) (end, width int) {
	is := func(c byte) bool { return text[at] == c || encoded && charAt(text, at, c) > 0 }
	for ; at < len(text) && !is('(') && !is('\n'); at++ {
		if is(')') {
			return at, charAt(text, at, ')')
		}
	}
	return 0, 0
}

package reference

import (
	"errors"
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

// Find returns the $(REFERENCE) forms in a variable's value or an argument, in order.
func Find(text string) []Match {
	var matches []Match
	for m := range mentions(text) {
		switch start := m.opener(text); {
		case start < 0, matches != nil && start < matches[len(matches)-1].End:
		case len(text) > maxValueBytes:
			return []Match{{End: len(text), Err: errTooLong}}
		default:
			match := inline(text, m, start)
			if match.hasIdleMode() {
				match.Reference, match.Err = Reference{}, errMode
			}
			matches = append(matches, match)
		}
	}
	isSingle := len(matches) == 1 && !matches[0].PercentEncoded && !matches[0].Escape
	if isSingle && strings.TrimSpace(text) == text[matches[0].Start:matches[0].End] {
		matches[0].Start, matches[0].End, matches[0].Whole = 0, len(text), true
	} else {
		matches = WithoutFields(matches)
	}
	return matches
}

// HasInline reports whether the runner changes or refuses text because of a $(REFERENCE) in it.
func HasInline(text string) bool {
	for m := range mentions(text) {
		if m.opener(text) >= 0 {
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
	inner := text[m.start:end]
	if match.End = end + width; encoded {
		// The chart has encoded the reference as it would have encoded the secret.
		if inner, match.Err = url.QueryUnescape(inner); match.Err != nil {
			match.Err = errEscape
			return match
		}
		match.PercentEncoded = true
	}
	match.Reference, match.Err = parse(inner)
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

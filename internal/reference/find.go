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
	// Place is the encoding that the surrounding text needs. It is empty if the reference names its own.
	Place Encoding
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
			matches = append(matches, inline(text, m, start))
		}
	}
	isSingle := len(matches) == 1 && matches[0].Place == "" && !matches[0].Escape
	if isSingle && strings.TrimSpace(text) == text[matches[0].Start:matches[0].End] {
		matches[0].Start, matches[0].End, matches[0].Whole = 0, len(text), true
	} else {
		matches = WithoutFields(matches)
	}
	return inContext(text, matches, "")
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
		match.Place = URL
	}
	match.Reference, match.Err = Parse(inner)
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

// inContext gives each match the encoding for its place: URL in a URL's user or password, and otherwise elsewhere.
func inContext(text string, matches []Match, elsewhere Encoding) []Match {
	// This walks the text between the matches, since a reference has the characters of a URL itself.
	const authorityEnds = "/?#\"' \t\r\n"
	inAuthority, first := false, 0 // matches[first:] may still turn out to come before an @
	for i, from := 0, 0; i <= len(matches) && len(matches) > 0; i++ {
		gap := text[from:]
		if i < len(matches) {
			gap, from = text[from:matches[i].Start], matches[i].End
		}
		end := strings.IndexAny(gap, authorityEnds)
		if end < 0 {
			end = len(gap)
		}
		if inAuthority && strings.Contains(gap[:end], "@") {
			for ; first < i; first++ {
				matches[first].Place = URL
			}
		}
		if end < len(gap) {
			inAuthority, first = strings.HasSuffix(gap[:strings.LastIndexAny(gap, authorityEnds)+1], "://"), i
		}
	}
	for i := range matches {
		switch m := &matches[i]; {
		case m.Encode != "", m.Whole:
			m.Place = ""
		case m.Place == "":
			m.Place = elsewhere
		}
	}
	return matches
}

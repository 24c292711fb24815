package reference

import (
	"iter"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A StrayError is text that looks like a reference, in a place where it is not resolved.
type StrayError struct {
	// Secret is the one that the text seems to name. It is the zero value if that is not clear.
	Secret Secret
}

func (StrayError) Error() string { return "text looks like a reference, but does not stand alone" }

// Form returns the $(…) to write in its place.
func (e StrayError) Form() string {
	if e.Secret == (Secret{}) {
		return "$(sm://PROJECT/SECRET)"
	}
	return "$(" + e.Secret.String() + ")"
}

// FindInFile is Find for the text of a selected file, where a bare reference counts too if it stands alone.
// Other bare ones come back with a StrayError.
func FindInFile(text string) []Match {
	var matches []Match
	for m, next := range withNext(text) {
		switch start := m.opener(text); {
		case matches != nil && max(start, m.start) < matches[len(matches)-1].End:
		case start >= 0:
			matches = append(matches, inline(text, m, start))
		case m.isBare(text):
			matches = append(matches, bare(text, m, next))
		}
	}
	return WithoutFields(matches)
}

// Strays returns the bare references in a variable's value or an argument, percent-encoded ones included.
func Strays(text string) (strays []StrayError) {
	for m, next := range withNext(text) {
		if m.isBare(text) {
			strays = append(strays, guess(text[m.start:next], m.encoded))
		}
	}
	return strays
}

// withNext yields each mention with the start of the next one, or the text's length. Reading no further than that keeps a scan linear.
func withNext(text string) iter.Seq2[mention, int] {
	return func(yield func(mention, int) bool) {
		var last mention
		for m := range mentions(text) {
			if last.end > 0 && !yield(last, m.start) {
				return
			}
			last = m
		}
		_ = last.end == 0 || yield(last, len(text))
	}
}

func isDelimiter(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' || r == '`' }

// bare reads a reference that has no $(…). It must come after white space, = or a quote, and end at white space or a quote.
func bare(text string, m mention, next int) Match {
	word := text[m.start:next]
	end := strings.IndexFunc(word, isDelimiter)
	if end >= 0 {
		word = word[:end]
	}
	before, _ := utf8.DecodeLastRuneInString(text[:m.start])
	standsAlone := !m.encoded && (m.start == 0 || before == '=' || isDelimiter(before)) && (end >= 0 || next == len(text))
	ref, err := parse(word)
	switch stray := guess(word, m.encoded); {
	case standsAlone && err == nil:
		return Match{Start: m.start, End: m.start + len(word), Reference: ref}
	case standsAlone && (stray.Secret == Secret{} || strings.Contains(word, "?")):
		return Match{Start: m.start, End: m.end, Err: err}
	default: // such as sm://p/s; in nginx's syntax
		return Match{Start: m.start, End: m.end, Err: stray}
	}
}

// guess reads the longest start of text that could name a secret.
func guess(text string, encoded bool) StrayError {
	const alphanumeric = letters | digits
	if encoded {
		text, _ = url.PathUnescape(alphanumeric.span(text, "-_/%:."))
	}
	scheme, rest := cutScheme(text)
	name := alphanumeric.span(rest, "-_/")
	if scheme == Berglas {
		name = alphanumeric.span(rest, "-_/.")
	}
	if version, pinned := strings.CutPrefix(rest[len(name):], "#"); pinned {
		name += "#" + alphanumeric.span(version, "-_")
	}
	ref, _ := Parse(scheme + name)
	return StrayError{ref.Secret}
}

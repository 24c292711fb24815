package document

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/syntax"
)

// maxDepth bounds the documents within strings within documents, and so keeps the work linear.
const maxDepth = 4

// A layer is a file, or a string that has been decoded.
type layer struct {
	depth int // the number of strings around it
	// applied are the encodings that a secret gets when those strings are quoted again. A reference that names one does not get it twice.
	applied []reference.Encoding
	text    reference.Text
	// hidden says that a string around it has a scheme in a spelling that is not resolved.
	hidden  bool
	names   []string                            // of the file, the string or the variable
	app     *syntax.App                         // if one expands its values
	escaped string                              // see [syntax.Place.Escaped]
	ownFind func(text string) []reference.Match // see [ParseValue]
}

// A literal is a string of a JSON or YAML text.
type literal struct {
	start, end int // of its raw text
	key, value string
	spell      syntax.Spelling
	app        *syntax.App
	// applies are the encodings that a secret gets from spell.
	applies []reference.Encoding
	// verbatim are the encodings with which the string is not quoted again, as in "port: $(sm://shop/port?encode=raw)".
	verbatim []reference.Encoding
}

// read decodes the strings of JSON or YAML that parses. It leaves any other text to its format's fields.
func (l layer) read(text string, format *syntax.Format) template {
	switch format {
	case syntax.JSON:
		if literals, parses := l.jsonLiterals(text); parses {
			return l.decoded(text, literals)
		}
	case syntax.YAML, syntax.DetectedYAML:
		isNamedFile := format == syntax.YAML && l.depth == 0
		if isNamedFile && !hasReferenceOutsideComments(text) {
			return template{}
		}
		if literals, parses := l.yamlLiterals(text, isNamedFile); parses {
			return l.decoded(text, literals)
		}
		format = syntax.MalformedYAML
	}
	if l.app == nil && (format != syntax.Value || l.depth == 0) {
		l.app = syntax.AppOf("", nil, l.names)
	}
	return l.undecoded(text, format)
}

func (l layer) decoded(text string, literals []literal) template {
	t := template{text: text}
	for _, s := range literals {
		e := edit{start: s.start, end: s.end, spell: s.spell}
		raw := text[s.start:s.end]
		inner := l
		inner.app = s.app // the app of an outer text sees the secret only after this string's escapes
		inner.text, inner.hidden = reference.StringText(s.value), l.hidden || hidesScheme(raw, s.value)
		if s.isVerbatim(raw) {
			e.value = inner.undecoded(raw, syntax.Value)
			e.spell = func(parts []string, _ func(int) bool) (string, error) { return strings.Join(parts, ""), nil }
		} else {
			e.value = inner.within(s)
		}
		if len(e.value.edits) > 0 {
			t.edits = append(t.edits, e)
		}
	}
	return t
}

// isVerbatim reports whether all of a string's references have a verbatim encoding, and none is hidden by an escape in its raw text.
func (s literal) isVerbatim(raw string) bool {
	if !strings.Contains(raw, "encode") {
		return false
	}
	written := reference.FindInFile(raw)
	return written != nil && slices.EqualFunc(written, reference.FindInFile(s.value), func(a, b reference.Match) bool {
		return a.Reference == b.Reference && slices.Contains(s.verbatim, a.Encode)
	})
}

// within reads a string's value, which may be a document in turn.
func (l layer) within(s literal) template {
	l.depth, l.applied = l.depth+1, slices.Concat(l.applied, s.applies)
	if l.depth > maxDepth {
		return l.undecoded(s.value, syntax.Unknown)
	}
	format := syntax.OfString(s.key, s.value)
	l.text, l.names = reference.KeyedText(s.key, s.value, format != syntax.Value), []string{s.key}
	return l.read(s.value, format)
}

// find returns the references of a text that is not decoded any further.
func (l layer) find(text string) []reference.Match {
	matches := l.text.Find(text)
	if l.ownFind != nil {
		matches = l.ownFind(text)
	} else if strings.Contains(text, `\`) && l.hasEscapedReference(text) {
		return []reference.Match{{Err: errSpelling}}
	}
	for i := range matches {
		if l.hidden && !matches[i].Escape {
			matches[i].Reference, matches[i].Err = reference.Reference{}, errSpelling
		}
	}
	return matches
}

func (l layer) undecoded(text string, format *syntax.Format) template {
	matches := l.find(text)
	holes := make([]syntax.Hole, len(matches))
	for i := range matches {
		if slices.Contains(l.applied, matches[i].Encode) {
			matches[i].Encode = ""
		}
		holes[i] = syntax.HoleOf(matches[i])
	}
	t := template{text: text, edits: make([]edit, len(matches))}
	for i, place := range syntax.Places(text, holes, format) {
		if l.depth > 0 {
			place.Write = onlyText(place.Write)
		}
		if l.app != nil && holes[i].Encode != reference.Raw {
			place = l.app.Protect(place, text[:place.Start])
		}
		place.Escaped = cmp.Or(place.Escaped, l.escaped)
		t.edits[i] = edit{start: place.Start, end: place.End, use: &Use{Match: matches[i], Place: place}}
	}
	return t
}

// onlyText refuses what no string can hold. Quoting the string would refuse it too, but could not name the reference.
func onlyText(write syntax.Escape) syntax.Escape {
	return func(secret string) (string, error) {
		text, err := write(secret)
		if err == nil {
			_, err = syntax.JSONString(text)
		}
		return text, err
	}
}

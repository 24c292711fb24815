package document

import (
	"path"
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
	// applied are the encodings that spelling those strings carries out. A reference that names one does not get it twice.
	applied []reference.Encoding
	found   bool // see ParseFound
	// doublesDollars is for a reader that expands $NAME in each string, and takes $$ for a $.
	doublesDollars bool
}

// A literal is a string of a JSON or YAML text.
type literal struct {
	start, end int // of its source
	key, value string
	spell      syntax.Escape
	// applies are the encodings that spell carries out.
	applies []reference.Encoding
	// verbatim are the encodings that take responsibility for its syntax, as in "port: $(sm://shop/port?encode=raw)".
	verbatim []reference.Encoding
}

// read decodes the strings of JSON or YAML that parses. It leaves any other text to its format's fields.
func (l layer) read(text string, format *syntax.Format) template {
	switch format {
	case syntax.JSON:
		if literals, parses := jsonLiterals(text); parses {
			return l.decoded(text, literals)
		}
	case syntax.YAML, syntax.DetectedYAML:
		isNamedFile := format == syntax.YAML && l.depth == 0
		if isNamedFile && !l.hasReferenceOutsideComments(text) {
			return template{}
		}
		if literals, parses := yamlLiterals(text, isNamedFile); parses {
			return l.decoded(text, literals)
		}
		format = syntax.MalformedYAML
	}
	return l.undecoded(text, format)
}

func (l layer) decoded(text string, literals []literal) template {
	t := template{text: text}
	for _, s := range literals {
		e := edit{start: s.start, end: s.end, spell: s.spell}
		source := text[s.start:s.end]
		if s.isVerbatim(source) {
			e.value = l.undecoded(source, syntax.Value)
			e.spell = syntax.Encoder(reference.Raw)
		} else {
			e.value = l.within(s)
		}
		if len(e.value.edits) > 0 {
			t.edits = append(t.edits, e)
		}
	}
	return t
}

// isVerbatim reports whether every reference of a string is to be written into its source, which must show them all.
func (s literal) isVerbatim(source string) bool {
	written := reference.FindInFile(source)
	return written != nil && slices.EqualFunc(written, reference.FindInFile(s.value), func(a, b reference.Match) bool {
		return a.Reference == b.Reference && slices.Contains(s.verbatim, a.Encode)
	})
}

// within reads a string's value, which may be a document in turn.
func (l layer) within(s literal) template {
	inner := l
	inner.depth, inner.applied = l.depth+1, slices.Concat(l.applied, s.applies)
	if inner.depth > maxDepth {
		return inner.undecoded(s.value, syntax.Unknown)
	}
	return inner.read(s.value, syntax.OfString(s.key, s.value))
}

func (l layer) undecoded(text string, format *syntax.Format) template {
	matches := reference.FindInFile(text)
	if l.found {
		matches = withoutProse(text, matches, l.depth == 0 || strings.Contains(text, "\n"))
	}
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
		if l.doublesDollars && matches[i].Encode == "" && !matches[i].Escape {
			place.Write = withDollarsDoubled(place.Write)
		}
		t.edits[i] = edit{start: place.Start, end: place.End, use: &Use{Match: matches[i], Place: place}}
	}
	return t
}

// isGrafanaProvisioning leaves out the dashboards' directory, since Grafana expands nothing in a dashboard.
func isGrafanaProvisioning(file string) bool {
	dir, extension := path.Dir(file), path.Ext(file)
	return (extension == ".yaml" || extension == ".yml") && path.Base(path.Dir(dir)) == "provisioning" &&
		slices.Contains([]string{"datasources", "plugins", "notifiers", "alerting"}, path.Base(dir))
}

func withDollarsDoubled(write syntax.Escape) syntax.Escape {
	return func(secret string) (string, error) {
		text, err := write(secret)
		return strings.ReplaceAll(text, "$", "$$"), err
	}
}

// onlyText refuses what no string can hold. Spelling the string would too, but could not name the reference.
func onlyText(write syntax.Escape) syntax.Escape {
	return func(secret string) (string, error) {
		text, err := write(secret)
		if err != nil {
			return "", err
		}
		_, err = syntax.JSONString(text)
		return text, err
	}
}

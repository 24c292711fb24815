// Package document finds the references in a mounted file, and writes the file again with secrets in their place.
//
// In a JSON or YAML file that parses, a string that has references is rewritten as a double-quoted
// string, so that the parser reads back the exact secret. Every other byte stays as it is.
package document

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/syntax"
)

// MaxBytes is the most that a file may hold, before or after rendering. Kubernetes limits a Secret or a ConfigMap to 1 MiB.
const MaxBytes = 8 << 20

// ErrTooLarge reports a file over MaxBytes.
var ErrTooLarge = fmt.Errorf("the file is over %d MiB, with its secrets or without", MaxBytes>>20)

// A Document is a file that has references, or escapes for them.
type Document struct {
	// Uses are its references, in order.
	Uses []Use

	text    string
	regions []region
}

// A Use is one reference in a document.
type Use struct {
	reference.Match
	Line int
	// Place prepares a secret for where the reference stands.
	Place syntax.Place
}

// A region is a span of the file that is rewritten: the whole file, or one string.
type region struct {
	start, end int
	text       string // what the span means: for a string, its value
	matches    []reference.Match
	format     *syntax.Format // of text
	places     []syntax.Place // one for each match

	quoted        bool
	before, after string // go around the quotes
	maxBytes      int    // the most that the format allows for the rewritten span, if it has a limit
}

// Parse returns nil for a file that is copied as it is.
// names are what the file is called; the first that tells a format wins.
func Parse(content string, names ...string) *Document {
	d := &Document{text: content}
	switch {
	case isUTF16(content) && reference.FindInFile(strings.ReplaceAll(content[2:], "\x00", "")) != nil:
		d.Uses = []Use{{Line: 1, Match: reference.Match{Err: errors.New("it is in a UTF-16 file; save the file as UTF-8")}}}
		return d
	case strings.Contains(content, "\x00") || !MayHaveReference(content):
		return nil
	}
	if whole, ok := wholeFile(content); ok {
		d.regions = []region{{end: len(content), text: content, matches: []reference.Match{whole}}}
	} else {
		d.regions = split(content, names)
	}
	if len(d.regions) == 0 {
		return nil
	}
	for i := range d.regions {
		d.regions[i].findPlaces()
	}
	d.Uses = d.findUses()
	return d
}

// isUTF16 looks for a byte order mark. Windows PowerShell saves such files, and they would otherwise pass for binary.
func isUTF16(content string) bool {
	return strings.HasPrefix(content, "\xFF\xFE") || strings.HasPrefix(content, "\xFE\xFF")
}

// MayHaveReference spares most files the parser. A JSON or YAML string can hide a reference behind escapes, as in sm:\/\/.
func MayHaveReference(content string) bool {
	hasEscapes := strings.Contains(content, `\/`) || strings.Contains(content, `\u00`) || strings.Contains(content, `\x`)
	return hasEscapes || isUTF16(content) || reference.IsMentioned(content)
}

// wholeFile reports false for a line that only starts with a reference, such as "sm://p/user sm://p/password".
func wholeFile(content string) (m reference.Match, ok bool) {
	if !reference.IsFile(content) {
		return m, false
	}
	m = reference.Match{End: len(content), Whole: true}
	if m.Reference, m.Err = reference.ParseFile(content); m.Destination != "" {
		m.Err = errors.New("the file itself gets the secret; remove the option destination")
	}
	parts := reference.FindInFile(content)
	return m, len(parts) == 0 || len(parts) == 1 && (m.Err == nil || !strings.ContainsAny(strings.TrimSpace(content), " \t"))
}

// split returns the regions that have matches.
func split(content string, names []string) []region {
	start := len(content) - len(strings.TrimPrefix(content, "\uFEFF"))
	format := syntax.OfFile(content[start:], names...)
	decode := map[*syntax.Format]func(content string, start int) ([]region, bool){syntax.JSON: jsonStrings, syntax.YAML: yamlStrings}[format]
	if decode != nil {
		if regions, parses := decode(content, start); parses {
			return regions
		}
	}
	return plainText(content, start, len(content), format)
}

func plainText(content string, start, end int, format *syntax.Format) []region {
	matches := reference.FindInFile(content[start:end])
	if len(matches) == 0 {
		return nil
	}
	return []region{{start: start, end: end, text: content[start:end], matches: matches, format: format}}
}

// quotedString returns the region for a JSON or YAML string, given its span, its value and that value's matches.
func quotedString(content string, r region) []region {
	raw := true
	for i, m := range r.matches {
		raw = raw && m.Encode == reference.Raw
		if m.Encode == reference.JSON && content[r.start] == '"' {
			r.matches[i].Encode = "" // the string's own escaping is what it asks for
		}
	}
	// encode=raw takes responsibility for the syntax, as in "port: $(sm://shop/port?encode=raw)".
	verbatim := plainText(content, r.start, r.end, syntax.Value)
	if raw && len(verbatim) == 1 && sameReferences(verbatim[0].matches, r.matches) {
		return verbatim
	}
	r.quoted, r.format = true, syntax.Value
	return []region{r}
}

func sameReferences(a, b []reference.Match) bool {
	return slices.EqualFunc(a, b, func(a, b reference.Match) bool { return a.Reference == b.Reference })
}

func (r *region) findPlaces() {
	if m := r.matches[0]; m.Whole {
		r.places = []syntax.Place{{End: m.End, Write: wholeFileEscape(m.Reference, r.text)}}
		return
	}
	holes := make([]syntax.Hole, len(r.matches))
	for i, m := range r.matches {
		holes[i] = syntax.HoleOf(m)
	}
	r.places = syntax.Places(r.text, holes, r.format)
	for i, p := range r.places {
		if r.quoted {
			r.places[i].Write = func(secret string) (string, error) {
				text, err := p.Write(secret)
				if err == nil {
					_, err = syntax.Encoder(reference.JSON)(text) // so that the error has its reference's line
				}
				return text, err
			}
		}
	}
}

// wholeFileEscape gives a key the line break that ends the file. Tools often store a key without it, and OpenSSH then cannot load it.
func wholeFileEscape(ref reference.Reference, content string) syntax.Escape {
	return func(secret string) (string, error) {
		isKey := strings.HasPrefix(secret, "-----BEGIN ") && strings.HasSuffix(secret, "-----")
		if isKey && strings.HasSuffix(content, "\n") && ref.Encode == "" && !ref.Trim {
			return secret + "\n", nil
		}
		return syntax.Encoder(ref.Encode)(secret)
	}
}

func (d *Document) findUses() (uses []Use) {
	line, counted := 1, 0
	for _, r := range d.regions {
		// A string's value is not its source text, so each match is looked for there.
		// If escapes hide it, it takes the previous match's line.
		at, found := r.start, true
		for i, m := range r.matches {
			offset, written := r.start+m.Start, r.text[m.Start:m.End]
			if r.quoted {
				offset = max(at, counted)
				if found {
					n := strings.Index(d.text[at:r.end], written)
					if found = n >= 0; found {
						offset, at = at+n, at+n+len(written)
					}
				}
			}
			line, counted = line+strings.Count(d.text[counted:offset], "\n"), offset
			if !m.Escape {
				uses = append(uses, Use{m, line, r.places[i]})
			}
		}
	}
	return uses
}

// Render returns the file with values in place of its uses. Each value must come from its use's Place.
func (d *Document) Render(values []string) (string, error) {
	var out strings.Builder
	copied := 0
	for _, r := range d.regions {
		var b strings.Builder
		from := 0
		for i, m := range r.matches {
			value := m.Literal
			if !m.Escape {
				value, values = values[0], values[1:]
			}
			if out.Len()+b.Len()+len(value) > MaxBytes {
				return "", ErrTooLarge
			}
			b.WriteString(r.text[from:r.places[i].Start])
			b.WriteString(value)
			from = r.places[i].End
		}
		b.WriteString(r.text[from:])

		text := b.String()
		if r.quoted {
			escaped, err := syntax.Encoder(reference.JSON)(text)
			if err != nil {
				return "", err
			}
			text = r.before + `"` + escaped + `"` + r.after
		}
		if r.maxBytes > 0 && len(text) > r.maxBytes {
			return "", fmt.Errorf("a secret makes a YAML key longer than %d bytes", r.maxBytes)
		}
		out.WriteString(d.text[copied:r.start])
		out.WriteString(text)
		copied = r.end
	}
	if out.WriteString(d.text[copied:]); out.Len() > MaxBytes {
		return "", ErrTooLarge
	}
	return out.String(), nil
}

package document

import (
	"iter"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/syntax"
)

// A template is a text and the spans of it that are replaced, in order. The text is a file, or the value of a string.
type template struct {
	text  string
	edits []edit
}

// An edit replaces a span: with a secret if it has a use, and otherwise with a string's value, rendered and spelt again.
type edit struct {
	start, end int

	use *Use // or an escape for one

	value template
	spell syntax.Spelling
}

// all yields each use and escape within an edit, with the text that it was found as.
func (t template) all(e edit) iter.Seq2[*Use, string] {
	return func(yield func(*Use, string) bool) {
		if e.use != nil {
			yield(e.use, t.text[e.use.Start:e.use.End])
			return
		}
		for _, inner := range e.value.edits {
			for use, written := range e.value.all(inner) {
				if !yield(use, written) {
					return
				}
			}
		}
	}
}

// count returns how many references the text has.
func (t template) count() (uses int) {
	for _, e := range t.edits {
		if uses += e.value.count(); e.use != nil && !e.use.Escape {
			uses++
		}
	}
	return uses
}

// uses returns the references of a file, with their lines.
func (t template) uses() (uses []Use) {
	uses = slices.Grow(uses, t.count())
	line, counted := 1, 0
	for _, e := range t.edits {
		// A string's value is not its raw text, so each reference is looked for there.
		// If escapes hide a reference, it and the later ones in that string get the last line that is known.
		raw := t.text[e.start:e.end]
		offset := e.start
		for use, written := range t.all(e) {
			before, rest, found := strings.Cut(raw, written)
			if found {
				offset = e.end - len(raw) + len(before)
			}
			raw = rest
			line += strings.Count(t.text[counted:offset], "\n")
			counted = offset
			if !use.Escape {
				uses = append(uses, Use{Match: use.Match, Written: written, Line: line, Place: use.Place})
			}
		}
	}
	return uses
}

// A renderer hands out the values of a document's uses, in order.
type renderer struct{ values []string }

// render returns the text in parts, so that a large one is copied once, and only when its strings have been spelt.
func (r *renderer) render(t template, maxBytes int) (parts []string, err error) {
	parts = make([]string, 0, 2*len(t.edits)+1)
	copied, size := 0, 0
	for _, e := range t.edits {
		size += e.start - copied
		text, err := r.replacement(e, maxBytes-size)
		if err != nil {
			return nil, err
		}
		if size += len(text); size > maxBytes {
			return nil, ErrTooLarge
		}
		parts = append(parts, t.text[copied:e.start], text)
		copied = e.end
	}
	if size+len(t.text)-copied > maxBytes {
		return nil, ErrTooLarge
	}
	return append(parts, t.text[copied:]), nil
}

// isSecret reports whether a part from render is a secret, other than one with encode=raw. The edits are every second part.
func (t template) isSecret(part int) bool {
	return part%2 == 1 && t.edits[part/2].use != nil && syntax.HoleOf(t.edits[part/2].use.Match).Encode != reference.Raw
}

func (r *renderer) replacement(e edit, maxBytes int) (string, error) {
	switch {
	case e.use == nil:
		parts, err := r.render(e.value, maxBytes)
		if err != nil {
			return "", err
		}
		return e.spell(parts, e.value.isSecret)
	case e.use.Escape:
		return e.use.Literal, nil
	default:
		value := r.values[0]
		r.values = r.values[1:]
		return value, nil
	}
}

// Package document finds the references in a file or in a variable that holds one, and writes it again with secrets in their place.
//
// In JSON or YAML that parses, a string that has references is decoded, rendered as a text of its own, and spelt again,
// so that the parser reads back the exact secret. Every other byte stays as it is.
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

const byteOrderMark = "\uFEFF"

// A Document is a file that has references, or escapes for them.
type Document struct {
	// Uses are its references, in order.
	Uses []Use

	mark string // its byte order mark, if it has one
	body template
}

// A Use is one reference in a document.
type Use struct {
	reference.Match
	Written string // its text, once the strings around it are decoded
	Line    int
	// Place prepares a secret for where the reference stands.
	Place syntax.Place
}

// Parse returns nil for a file that is copied as it is.
// names are what the file is called; the first that tells a format wins.
func Parse(content string, names ...string) *Document {
	if slices.ContainsFunc(names, IsDocumentation) {
		return nil
	}
	if isUTF16(content) && HasReference(strings.ReplaceAll(content[2:], "\x00", "")) {
		err := errors.New("it is in a UTF-16 file; save the file as UTF-8")
		return &Document{Uses: []Use{{Line: 1, Match: reference.Match{Err: err}}}}
	}
	if strings.Contains(content, "\x00") {
		return nil
	}

	l := layer{names: names}
	l.text = reference.FileText(names...)
	d := &Document{}
	text := strings.TrimPrefix(content, byteOrderMark)
	if whole, ok := wholeFile(content); ok {
		d.body = whole
	} else if needsParsing(text) {
		d.mark = content[:len(content)-len(text)]
		d.body = l.read(text, syntax.OfFile(text, names...))
	}
	return d.withUses()
}

// ParseValue is Parse for a variable, whose format is from [syntax.OfString]. find, unless it is nil, replaces the rules of position.
func ParseValue(name, text string, format *syntax.Format, find func(text string) []reference.Match) *Document {
	l := layer{names: []string{name}, text: reference.KeyedText(name, text, format != syntax.Value), ownFind: find}
	return (&Document{body: l.read(text, format)}).withUses()
}

func (d *Document) withUses() *Document {
	if len(d.body.edits) == 0 {
		return nil
	}
	d.Uses = d.body.uses()
	return d
}

// Render returns the file with values in place of its uses. Each value must come from its use's Place.
func (d *Document) Render(values []string) (string, error) {
	r := renderer{values: values}
	parts, err := r.render(d.body, MaxBytes-len(d.mark))
	if err != nil {
		return "", err
	}
	return strings.Join(slices.Insert(parts, 0, d.mark), ""), nil
}

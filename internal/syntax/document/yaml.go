package document

import (
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/syntax"
)

// yamlLiterals returns the scalars that have references, and false if text is not YAML. Comments are left alone.
//
// In a file that is named as YAML, each becomes a double-quoted string. Elsewhere authors rely on "port: $(sm://shop/port)"
// giving a number, so a scalar gets quotes only where its value needs them.
func (l *layer) yamlLiterals(text string, isNamedFile bool) (literals []literal, parses bool) {
	stream, parses := syntax.ParseYAML(text, HasReference)
	if isNamedFile && stream.NeedsYAML12 {
		l.escaped = "a number as a string"
	}
	literals = make([]literal, 0, len(stream.Scalars))
	var app *syntax.App
	for i, scalar := range stream.Scalars {
		if i == 0 || scalar.Section != stream.Scalars[i-1].Section {
			app = syntax.AppOf(scalar.Section, stream.Keys, l.names)
		}
		s := literal{
			start: scalar.Start, end: scalar.End, key: scalar.Key, value: scalar.Value, spell: scalar.Respell, app: app,
			applies: []reference.Encoding{syntax.YAML.Name}, verbatim: []reference.Encoding{reference.Raw},
		}
		if text[s.start] == '"' {
			s.applies = append(s.applies, reference.JSON)
		}
		if isNamedFile {
			s.spell = scalar.Quote
		} else if scalar.IsPlain() {
			s.verbatim = append(s.verbatim, reference.Shell) // YAML takes its quotes for its own
		}
		literals = append(literals, s)
	}
	return literals, parses
}

// hasReferenceOutsideComments is false if a YAML text is sure to have none, and so need not be parsed.
func hasReferenceOutsideComments(text string) bool {
	for part := range syntax.OutsideYAMLComments(text) {
		if needsParsing(part) {
			return true
		}
	}
	return false
}

package syntax

import (
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
)

// DetectedYAML is a file that only its content shows to be YAML.
var DetectedYAML = &Format{Fields: yamlFields}

// possibleYAML is a file of flat "key: value" lines, which could as well be HTTP headers. So a secret cannot be quoted there.
var possibleYAML = &Format{Fields: possibleYAMLFields, Elsewhere: Unknown.Elsewhere}

var errPossibleYAML = Refusal{
	`the file may be YAML, and the secret would need quotes there, as 007 does, or has white space, a quote or one of \$#;<>&`,
	"add encode=yaml if the file is YAML, or else encode=raw",
}

func possibleYAMLFields(text string) (fields []Field) {
	stream, _ := ParseYAML(text, hasYAMLMask)
	for _, s := range stream.Scalars {
		escape := then(only(isPlain, errPossibleYAML), only(isOneLine, errPossibleYAML))
		if s.IsPlain() {
			escape = then(escape, only(s.position.holdsWithin(s.Value), errPossibleYAML))
		}
		fields = append(fields, Field{Start: s.Start, End: s.End, Escape: escape})
	}
	return fields
}

// yamlByContent returns nil unless text is a YAML mapping or sequence. A script can pass for one.
func yamlByContent(text string) *Format {
	if strings.HasPrefix(text, "#!") {
		return nil
	}
	switch stream, parses := ParseYAML(text, func(string) bool { return false }); {
	case !parses || !stream.hasCollection:
		return nil
	case stream.hasNesting || hasDocumentStart(text) || asksForYAML(text):
		return DetectedYAML
	default:
		return possibleYAML
	}
}

// hasDocumentStart looks for ---, which also follows every directive.
func hasDocumentStart(text string) bool {
	for line := range strings.Lines(text) {
		if line[:seek(line, 0, blanks)] == "---" {
			return true
		}
	}
	return false
}

func asksForYAML(text string) bool { return strings.Contains(text, "encode=yaml") }

// isJSONText reports whether text is a JSON object or array, once its references are taken for values. A lone [$(…)] is not enough.
func isJSONText(text string) bool {
	return startsAsJSON(text) && isJSON(strings.Join(around(text), yamlMask))
}

// around returns the parts of text that are not references.
func around(text string) (parts []string) {
	from := 0
	for _, m := range reference.FindInFile(text) {
		parts = append(parts, text[from:m.Start])
		from = m.End
	}
	return append(parts, text[from:])
}

// isOneWord reports whether text is one word, if each reference counts as a part of a word.
func isOneWord(text string) bool {
	isOther := func(part string) bool { return !consistsOf(part, alphanumeric+"_./-") }
	return !slices.ContainsFunc(around(strings.TrimSpace(text)), isOther)
}

// OfString returns the format of a variable, or of a string in a JSON or YAML file, which may be a file in turn. key is its name.
func OfString(key, text string) *Format {
	// A key such as app.env is also a usual name for a setting, whose value is one word.
	if isOneWord(text) {
		return Value
	}
	if f := byName(text, []string{key}); f != nil {
		return f
	}
	if strings.HasPrefix(text, "#!") || strings.HasPrefix(text, "<?xml ") {
		if f := byContent(text); f != nil {
			return f
		}
	}
	if !strings.Contains(text, "\n") && !asksForYAML(text) {
		return Value
	}
	if isJSONText(text) {
		return JSON
	}
	format := yamlByContent(text)
	isHeaders := format == possibleYAML && hasLine(text, "Authorization:", "Proxy-Authorization:", "Cookie:", "X-")
	if format == nil || isHeaders {
		return Value
	}
	return DetectedYAML
}

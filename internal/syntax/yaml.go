package syntax

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML is a text that is known to be YAML. Package document decodes the scalars of a file or of a string in one, and respells them whole.
// The fields here serve encode=yaml in other text, and a variable that is built from others.
var YAML = &Format{Name: "yaml", Files: []string{"*.yaml", "*.yml"}, Fields: yamlFields}

// yamlMask is in the place of every reference, the shortest of which is a scheme alone.
const yamlMask = "xxxxx"

func hasYAMLMask(text string) bool { return strings.Contains(text, yamlMask) }

var errNeedsQuotes = Refusal{
	"the secret needs YAML's double quotes, and the reference is not a whole value on one line",
	"put the value between double quotes",
}

func yamlFields(text string) (fields []Field) {
	stream, parses := ParseYAML(text, hasYAMLMask)
	if !parses {
		return []Field{{End: len(text), Escape: then(unparsed, only(yamlPosition{inFlow: true}.holdsBare, errMalformedYAML))}}
	}
	for _, s := range stream.Scalars {
		fields = append(fields, s.field(text))
	}
	return fields
}

func (s Scalar) field(text string) Field {
	// A scalar of several lines loses the spaces at their ends.
	isFolded := strings.ContainsAny(text[s.Start:s.End], yamlBreaks)
	respell := func(value string) (string, error) { return s.Respell([]string{value}, func(int) bool { return false }) }
	switch s.style {
	case yaml.DoubleQuotedStyle:
		escape := jsonEscape
		if isFolded {
			escape = then(escape, replacing(" ", `\x20`))
		}
		return Field{Start: s.Start + 1, End: s.End - 1, Escape: escape}
	case yaml.SingleQuotedStyle:
		holds := func(secret string) bool {
			return isOneLine(secret) && (!isFolded || strings.Trim(secret, " ") == secret)
		}
		escape := then(only(holds, errNeedsQuotes), doubling("'"))
		return Field{Start: s.Start + 1, End: s.End - 1, Escape: escape, Rewrite: respell, Quotes: 1}
	case yaml.LiteralStyle, yaml.FoldedStyle:
		holds := func(secret string) bool { return secret != "" && isOneLine(secret) && secret[0] != ' ' }
		return Field{Start: seek(text, s.Start, "\r\n"), End: s.End, Escape: only(holds, errNeedsQuotes)}
	default:
		return Field{Start: s.Start, End: s.End, Escape: only(s.position.holdsWithin(s.Value), errNeedsQuotes), Rewrite: respell}
	}
}

// holdsWithin returns the test for a secret that is a part of a plain scalar, whose masked value is given.
func (p yamlPosition) holdsWithin(value string) func(secret string) bool {
	const maxTyped = 200 // enough to tell a value's type, and it keeps the work linear
	start := value[:min(len(value), maxTyped)]
	lead := "a "
	if strings.HasPrefix(value, yamlMask) {
		lead = ""
	}
	return func(secret string) bool {
		filled := fillMasks(start, secret)
		if secret == "" {
			return p.holdsBare(filled)
		}
		return p.isPlainScalar(lead+secret) && secret[0] != ' ' && !changesText(filled)
	}
}

// fillMasks puts secret in the place of each reference.
func fillMasks(value, secret string) string {
	before, rest, found := strings.Cut(value, yamlMask)
	if !found {
		return value
	}
	return before + secret + fillMasks(strings.TrimLeft(rest, "x"), secret)
}

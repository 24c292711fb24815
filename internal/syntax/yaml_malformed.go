package syntax

import (
	"slices"
	"strings"
)

// MalformedYAML is a text that is named as YAML and does not parse, as when the app fills in a template first.
// It changes no secret. Where a plain scalar could start, it refuses one that would be misread there.
var MalformedYAML = &Format{Fields: malformedYAMLFields, Elsewhere: unparsed}

var errMalformedYAML = Refusal{
	"the text does not parse as YAML, and the secret would be read as something else without quotes, as 007 and yes are",
	"put the reference between double quotes, and add encode=json",
}

// malformedYAMLFields returns each word in which a reference could be the start of a plain scalar, or the rest of a number.
func malformedYAMLFields(text string) (fields []Field) {
	previous := ""
	for at := skip(text, 0, blanks); at < len(text); {
		end := seek(text, at, blanks)
		word := text[at:end]
		if scalars := plainStarts(previous, word); scalars != nil {
			escape := then(unparsed, only(holdsInAll(scalars), errMalformedYAML))
			fields = append(fields, Field{Start: at, End: end, Escape: escape, syntax: url})
		}
		at, previous = skip(text, end, blanks), word
		if strings.ContainsAny(text[end:at], "\r\n") {
			previous = ""
		}
	}
	return fields
}

// plainStarts returns the parts of a word that could be such scalars. previous is the word before it on its line.
func plainStarts(previous, word string) (scalars []string) {
	if !hasYAMLMask(word) {
		return nil
	}
	const maxScalars = 16 // keeps the work linear
	startsNode := previous == "" || strings.ContainsAny(previous[len(previous)-1:], ":-?[{,") || strings.ContainsAny(previous[:1], "&!")
	for word != "" && len(scalars) < maxScalars {
		end := seek(word, 0, ",[]{}")
		part := word[:end]
		if _, value, hasKey := strings.Cut(part, `":`); hasKey {
			part = value
		}
		if startsNode && strings.HasPrefix(strings.TrimLeft(part, "0123456789+-.:_"), yamlMask) {
			scalars = append(scalars, strings.TrimSuffix(part, ":"))
		}
		startsNode = end < len(word) && word[end] != '}'
		word = word[min(end+1, len(word)):]
	}
	return scalars
}

func holdsInAll(scalars []string) func(secret string) bool {
	return func(secret string) bool {
		return !slices.ContainsFunc(scalars, func(scalar string) bool { return !yamlPosition{}.holdsWithin(scalar)(secret) })
	}
}

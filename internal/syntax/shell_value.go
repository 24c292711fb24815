package syntax

import (
	"cmp"
	"slices"
	"strings"

	sh "mvdan.cc/sh/v3/syntax"
)

// A shellValue is a URL or JSON that a word or a here-document is made to hold, and which no one of its strings shows:
//
//	postgres://app:"$(sm://shop/db)"@db
//	'{"port": '$PORT', "password": "$(sm://shop/db)"}'
type shellValue struct {
	format *Format
	start  int // where the fields' offsets count from
	fields []Field
	text   string // with the shell's own quotes overwritten
}

// unescapeQuotes keeps a text's length.
var unescapeQuotes = strings.NewReplacer(`\\`, "__", `\"`, ` "`, `\'`, ` '`)

// valueOf reads the parts with digits for their quotes and expansions, since those suit any place in a URL or in JSON.
func (s *script) valueOf(parts []sh.WordPart, start, end int) *shellValue {
	if !s.hasHole(start, end) {
		return nil
	}
	seen := []byte(s.text[start:end])
	s.overwriteSyntax(seen, start, parts)
	format, value := ofValue(string(seen))
	// The quotes around the whole of a JSON value are no part of it, nor is a flag before them.
	open := seek(string(seen), 0, "{[")
	if open > 0 && open < len(seen)-1 && strings.IndexByte(`'"`, s.text[start+open-1]) >= 0 {
		inside := strings.Repeat(" ", open) + string(seen[open:len(seen)-1])
		if other, text := ofValue(inside); other == JSON {
			format, value = JSON, text
		}
	}
	if format != JSON && format != url {
		return nil
	}
	return &shellValue{format, start, format.Fields(value), unescapeQuotes.Replace(value)}
}

// overwriteSyntax edits seen, a copy of the text from start on.
func (s *script) overwriteSyntax(seen []byte, start int, parts []sh.WordPart) {
	overwrite := func(from, to int) {
		for i := max(from-start, 0); i < min(to-start, len(seen)); i++ {
			seen[i] = '1'
		}
	}
	for _, part := range parts {
		from, to := s.spanOf(part)
		switch p := part.(type) {
		case *sh.Lit:
			continue
		case *sh.SglQuoted:
			overwrite(from, seek(s.text, from, "'")+1)
		case *sh.DblQuoted:
			overwrite(from, seek(s.text, from, `"`)+1)
			s.overwriteSyntax(seen, start, p.Parts)
		default:
			overwrite(from, to)
		}
		overwrite(to-1, to)
	}
}

// quotesAt returns the quotes that a hole stands between once the shell has removed its own, as in psql -c "… PASSWORD '…'".
func (v *shellValue) quotesAt(h Hole) (quotes string) {
	at := min(max(h.Start-v.start, 0), len(v.text))
	before, after := lineAround(v.text, Hole{Start: at, End: at})
	for _, quote := range []string{"'", `"`} {
		if isOpen := strings.Count(before, quote)%2 == 1 || strings.HasSuffix(before, quote); isOpen && strings.Contains(after, quote) {
			quotes += quote
		}
	}
	return quotes
}

// escape returns what the value's syntax needs at a hole. Between the quotes of a syntax that we do not know, it can only refuse.
func (v *shellValue) escape(h Hole) Escape {
	start, end := h.Start-v.start, h.End-v.start
	i, _ := slices.BinarySearchFunc(v.fields, end, func(f Field, end int) int { return cmp.Compare(f.End, end) })
	isOutside, quotes := i == len(v.fields) || v.fields[i].Start > start, v.quotesAt(h)
	switch {
	case isOutside && quotes != "":
		return without(quotes+`\`, Refusal{
			"the reference is between quotes that another program will read, and the secret has that quote or a backslash",
			`pass it as an argument, as in psql -v pw=$(…) with :'pw' in the input; or add encode= with the text's format`,
		})
	case isOutside || v.format == url && h.PercentEncoded:
		return exact
	case v.fields[i].Rewrite != nil && v.fields[i].Start == start && v.fields[i].End == end:
		return v.fields[i].Rewrite
	default:
		return v.fields[i].Escape
	}
}

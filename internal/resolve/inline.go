package resolve

import (
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/syntax"
	"github.com/keyferry/keyferry/internal/syntax/document"
)

// findInline returns the value with a part for each reference and each escape in it.
func (d *discovery) findInline(at diag.Location, v value, format *syntax.Format, scope reference.Scope) value {
	text := v.masked(withoutOpeners)
	if at.Variable != "" && document.MayHaveReference(text) && d.isFinal(v) {
		if format := formatOfValue(at.Variable, text); format != syntax.Value {
			return d.findInDocument(at, v, format, scope)
		}
	}
	matches := scope.Find(text)
	if matches == nil {
		return v
	}
	if at.Variable == "" {
		matches = reference.WithoutFields(matches)
	}
	var out, head value
	found := map[*site]reference.Match{}
	from := 0
	for _, m := range matches {
		head, v = v.cut(m.Start - from)
		out = append(out, head...)
		head, v = v.cut(m.End - m.Start)
		from = m.End
		switch {
		case slices.ContainsFunc(head, func(p part) bool { return p.data && p.text != "" }):
			out = append(out, head...)
		case m.Escape:
			out = append(out, part{text: m.Literal, scanned: true})
		default:
			s := d.addSite(at, text[m.Start:m.End], m)
			out = append(out, part{text: s.Text, site: s, scanned: true})
			found[s] = m
		}
	}
	if matches[0].Whole {
		return out
	}
	return append(out, v...).placed(found, at.Variable, format)
}

// placed gives each site in found its place in the value's text. What a $(VAR) brings in stays as it is, as with a Kubernetes Secret.
// Data is a hole too, so that an outsider cannot choose how a secret is escaped.
func (v value) placed(found map[*site]reference.Match, variable string, format *syntax.Format) value {
	var text strings.Builder
	var holes []syntax.Hole
	var sites []*site
	for _, p := range v {
		if p.site != nil || p.document != nil || p.isUndefined() || p.data && p.text != "" {
			hole := syntax.Hole{Encode: reference.Raw}
			if m, ok := found[p.site]; ok {
				hole = syntax.HoleOf(m)
			}
			hole.Start, hole.End = text.Len(), text.Len()+len(p.text)
			holes, sites = append(holes, hole), append(sites, p.site)
		}
		text.WriteString(p.text)
	}

	var out, head value
	from := 0
	for i, place := range placesIn(variable, text.String(), holes, format) {
		if _, ok := found[sites[i]]; !ok {
			continue
		}
		head, v = v.cut(place.Start - from)
		out = append(out, head...)
		_, v = v.cut(place.End - place.Start)
		from = place.End
		sites[i].Place = place
		out = append(out, part{text: text.String()[place.Start:place.End], site: sites[i], scanned: true})
	}
	return append(out, v...)
}

package resolve

import (
	"slices"
	"strings"
)

// A value is a variable's or an argument's text, in parts.
type value []part

// A part is a run of text as the kubelet handed it over.
type part struct {
	text    string
	use     string // the variable whose $(…) gave the text, if any
	site    *site  // set if the text is a reference
	scanned bool   // its references have been found, so what is left is text
	data    bool   // it may be an outsider's

	document *embedded // set if the text is a document
}

func plain(text string) value {
	if text == "" {
		return nil
	}
	return value{{text: text}}
}

func data(text string) value { return value{{text: text, scanned: true, data: true}} }

func (v value) hasData() bool {
	return slices.ContainsFunc(v, func(p part) bool { return p.data })
}

// isUndefined reports whether the kubelet left a use as it was. A secret's field may still define it.
func (p part) isUndefined() bool { return p.use != "" && p.text == "$("+p.use+")" }

func (v value) holdsSecret() bool { return v.sites() != nil }

func (v value) sites() (sites []*site) {
	for _, p := range v {
		if p.site != nil {
			sites = append(sites, p.site)
		} else if p.document != nil {
			sites = append(sites, p.document.sites...)
		}
	}
	return sites
}

// isScanned reports whether a scan has found something to change.
func (v value) isScanned() bool {
	return slices.ContainsFunc(v, func(p part) bool { return p.scanned })
}

func (v value) asScanned() value {
	v = slices.Clone(v)
	for i := range v {
		v[i].scanned = true
	}
	return v
}

// asData returns the value with all but its references as data.
func (v value) asData() value {
	v = slices.Clone(v)
	for i := range v {
		v[i].data = v[i].site == nil
	}
	return v
}

// isPending reports whether the text may change once the secrets are in.
func (v value) isPending() bool { return v.holdsSecret() || slices.ContainsFunc(v, part.isUndefined) }

// ownSite returns the site of a variable that is itself a reference, or nil.
func (v value) ownSite() *site {
	if len(v) == 1 && v[0].use == "" {
		return v[0].site
	}
	return nil
}

// masked returns the value's text with stars for its references and its data, and with mask applied to the rest. Its length stays the same.
func (v value) masked(mask func(part) string) string {
	var b strings.Builder
	for _, p := range v {
		if p.site != nil || p.data {
			b.WriteString(strings.Repeat("*", len(p.text)))
		} else {
			b.WriteString(mask(p))
		}
	}
	return b.String()
}

func (v value) withoutReferences() string { return v.masked(func(p part) string { return p.text }) }

// withoutOpeners masks $ and % in a part that has been scanned, so that it cannot start a reference.
// The text of a $(VAR) counts as scanned, because valueOf has scanned that variable.
func withoutOpeners(p part) string {
	if p.document != nil {
		return strings.Repeat("*", len(p.text))
	}
	if !p.scanned && p.use == "" {
		return p.text
	}
	return strings.ReplaceAll(strings.ReplaceAll(p.text, "$", "*"), "%", "*")
}

// cut splits the value after n bytes of its text. It reuses v's memory.
func (v value) cut(n int) (head, rest value) {
	for len(v) > 0 && n > 0 {
		first := v[0]
		if n < len(first.text) {
			v[0] = part{text: first.text[n:], scanned: first.scanned, data: first.data}
			return append(head, part{text: first.text[:n], scanned: first.scanned, data: first.data}), v
		}
		head, v = append(head, first), v[1:]
		n -= len(first.text)
	}
	return head, v
}

package runner

import (
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
)

// An expansion is a text that the kubelet made from $(…) uses, and the parts that a helper shows in it.
type expansion struct {
	text  string
	value value
}

func changedSince(at diag.Location) diag.Diagnostic {
	return diag.Errorf(diag.ValueChanged, "it uses a secret through $(…), and was changed after Keyferry wrapped the container").
		WithFix("register the webhook with reinvocationPolicy: IfNeeded, or run keyferry inject last").At(at)
}

// cutHelpers separates the webhook's helpers from the app's variables.
func cutHelpers(all *environment) (env *environment, helpers []contract.Helper) {
	own, helpers := contract.CutHelpers(all.list())
	return newEnvironment(own), helpers
}

// readHelpers learns from the helpers what went into each value. fromImage arguments come before those that the helpers count.
func (d *discovery) readHelpers(helpers []contract.Helper, fromImage int) {
	for _, h := range helpers {
		if h.Overridden {
			d.readOverridden(h.Variable, h.Text())
		} else if h.Variable != "" {
			d.expansions[h.Variable] = d.expand(h)
		}
	}
	for name, e := range d.expansions {
		if text, _ := d.env.get(name); text != e.text && !reference.Is(text) && e.leavesReferenceIn(text) {
			d.problems = append(d.problems, changedSince(diag.Location{Variable: name}))
		}
	}
	for _, h := range helpers {
		if h.Variable != "" || d.flags.Container == "" { // a run by hand has other arguments
			continue
		}
		h.Index += fromImage
		if e := d.expand(h); h.Index < len(d.argv) && d.argv[h.Index] == e.text {
			d.arguments[h.Index] = e.value
		} else if slices.ContainsFunc(d.argv, e.leavesReferenceIn) {
			d.problems = append(d.problems, changedSince(diag.Argument(h.Index)))
		}
	}
}

// readOverridden notes the text that $(name) gave just before an optional reference of that name.
func (d *discovery) readOverridden(name, text string) {
	if text == "$("+name+")" {
		return // it had none
	}
	earlier := d.valueOf(name, text)
	if earlier == nil {
		earlier = value{{text: text}}
	}
	d.overridden[name] = earlier
	delete(d.known, name) // the same reference may have had another fallback
}

func (d *discovery) expand(h contract.Helper) expansion {
	var v value
	for _, piece := range h.Pieces {
		var parts value
		switch {
		case piece.Use == contract.EscapeUse:
			parts = value{{text: piece.Text, scanned: true}}
		case reference.StartsWithScheme(piece.Use): // format 1 marked $(sm://…) like a variable
			piece.Use = ""
		case piece.Use != "":
			parts = d.valueOf(piece.Use, piece.Text)
		}
		switch {
		case parts.ownSource() != nil:
			v = append(v, part{text: piece.Text, use: piece.Use, source: parts.ownSource(), scanned: true})
		case parts != nil:
			v = append(v, parts.asScanned()...)
		case piece.Text != "" || piece.Use != "" && !d.isDeclared(piece.Use): // a field may still replace it
			v = append(v, part{text: piece.Text, use: piece.Use})
		}
	}
	at := diag.Location{Variable: h.Variable}
	if h.Variable == "" {
		at = diag.Argument(h.Index)
	} else if reference.Is(h.Text()) && !v.holdsSecret() {
		return expansion{h.Text(), v} // valueOf reads it as one reference
	}
	return expansion{h.Text(), d.findInline(at, v)}
}

// valueOf returns the parts of a variable's text, or nil if it is ordinary.
func (d *discovery) valueOf(name, text string) value {
	// A helper whose text differs belongs to an entry that a later valueFrom has overridden.
	e, helped := d.expansions[name]
	if helped = helped && e.text == text; helped && e.value.holdsSecret() {
		return e.value // what is built from a secret is data, even if it starts as a reference does
	}
	if v := d.known[name][text]; v != nil {
		return v
	}
	var v value
	if s, found := d.findWhole(name, text); found {
		if v = (value{{text: text, source: s, scanned: true}}); s != nil && !s.ref.AllFields {
			s.fallback = d.overridden[name]
		}
	} else if helped {
		return e.value
	} else if v = d.findInline(diag.Location{Variable: name}, value{{text: text}}); !v.isScanned() {
		return nil
	}
	if d.known[name] == nil {
		d.known[name] = map[string]value{}
	}
	d.known[name][text] = v
	return v
}

func (e expansion) leavesReferenceIn(text string) bool {
	return slices.ContainsFunc(e.value, func(p part) bool { return p.source != nil && p.use != "" && strings.Contains(text, p.text) })
}

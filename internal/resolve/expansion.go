package resolve

import (
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/syntax"
)

// An expansion is a text in which the kubelet has expanded each $(VAR), with the parts that its helper variable reveals.
// Package contract explains the helpers.
type expansion struct {
	text  string
	value value
}

var errChanged = diag.Errorf(diag.ValueChanged, "it uses a secret through $(…), and was changed after Keyferry wrapped the container").
	WithFix("register the webhook with reinvocationPolicy: IfNeeded, or run keyferry inject last")

func (d *discovery) readVariableHelpers() {
	for _, h := range d.in.Helpers {
		if h.Overridden {
			d.readEarlier(h.Variable, h.Text())
		} else if h.Variable != "" {
			d.expansions[h.Variable] = d.expand(diag.Location{Variable: h.Variable}, h, syntax.Value)
		}
	}
	for name, e := range d.expansions {
		text := d.env.Get(name)
		leavesReference := !reference.Is(text) && e.leavesReferenceIn(text)
		if text != e.text && (leavesReference || !d.in.Data.Variables[name] && e.leavesDataIn(text)) {
			d.problems = append(d.problems, errChanged.At(diag.Location{Variable: name}))
			d.expansions[name] = expansion{text, data(text)} // so that nothing in it is fetched
		}
	}
}

func (d *discovery) readArgumentHelpers() {
	for _, h := range d.in.Helpers {
		if h.Variable != "" {
			continue
		}
		e := d.expand(diag.Argument(h.Index), h, d.formatOfArgument(h.Index))
		if h.Index < len(d.in.Argv) && d.in.Argv[h.Index] == e.text {
			d.arguments[h.Index] = e.value
		} else if slices.ContainsFunc(d.in.Argv, e.leavesReferenceIn) {
			d.problems = append(d.problems, errChanged.At(diag.Argument(h.Index)))
		}
	}
}

// readEarlier notes the text that $(name) gave just before an optional reference of that name.
func (d *discovery) readEarlier(name, text string) {
	if text == "$("+name+")" {
		return // the variable had no earlier value
	}
	earlier := d.valueOf(name, text)
	if earlier == nil {
		earlier = value{{text: text}}
	}
	d.earlier[name] = earlier
	delete(d.known, name) // the same reference may have had another earlier value
}

func (d *discovery) expand(at diag.Location, h contract.Helper, format *syntax.Format) expansion {
	e := expansion{text: h.Text()}
	for _, piece := range h.Pieces {
		e.value = append(e.value, d.partsOf(piece)...)
	}
	if d.in.Data.Variables[h.Variable] {
		e.value = e.value.asData() // an outsider has chosen which variables it names
	}
	// valueOf reads such a variable as one reference.
	isWhole := h.Variable != "" && reference.Is(e.text) && !e.value.holdsSecret() && !e.value.hasData()
	if !isWhole {
		e.value = d.findInline(at, e.value, format, d.ownScope())
	}
	return e
}

func (d *discovery) partsOf(piece contract.Piece) value {
	if piece.Data {
		return data(piece.Text)
	}
	if piece.Use == contract.EscapeUse {
		return value{{text: piece.Text, scanned: true}}
	}
	// Format 1 marked $(sm://…) like a variable.
	if piece.Use == "" || reference.StartsWithScheme(piece.Use) {
		return plain(piece.Text)
	}
	if undefined := (part{text: piece.Text, use: piece.Use}); undefined.isUndefined() {
		return value{undefined} // in data, the name is an outsider's, and could be a percent-encoded reference
	}
	used := d.valueOf(piece.Use, piece.Text)
	if own := used.ownSite(); own != nil {
		return value{{text: piece.Text, use: piece.Use, site: own, scanned: true}}
	}
	if used != nil {
		return used.asScanned()
	}
	if piece.Text == "" && d.isDeclared(piece.Use) {
		return nil // no secret's field can replace this variable
	}
	return value{{text: piece.Text, use: piece.Use}}
}

func (e expansion) leavesReferenceIn(text string) bool {
	return slices.ContainsFunc(e.value, func(p part) bool {
		return p.site != nil && p.use != "" && strings.Contains(text, p.text)
	})
}

// leavesDataIn reports whether text, which we can no longer split, has data that could be taken for a reference.
func (e expansion) leavesDataIn(text string) bool {
	return reference.IsMentioned(text) && slices.ContainsFunc(e.value, func(p part) bool {
		return p.data && p.text != "" && strings.Contains(text, p.text)
	})
}

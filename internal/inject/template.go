package inject

import (
	"github.com/keyferry/keyferry/internal/diag"
)

// ValidateTemplate finds the errors that would deny a workload's Pods, without asking a registry.
// On an update, req.Old is the old template.
// An error that the old template had too becomes a warning: it must not block scaling or deletion.
func ValidateTemplate(req Request) Result {
	old := req.Old
	req.Old, req.HasPolicies = nil, true // this route does not say, and the Pods are denied if there are none
	a := Analyze(req)
	if old == nil || len(a.Diagnostics.Errors()) == 0 {
		return Result{Diagnostics: a.Diagnostics}
	}
	req.Pod = old
	before := Analyze(req)
	had := map[subject]bool{}
	for _, s := range before.subjects() {
		had[s] = true
	}
	var problems diag.List
	for _, s := range a.subjects() {
		d := s.Diagnostic
		switch {
		case d.Severity != diag.Error || !had[s]:
		case d.Code == diag.ReferenceEmbedded: // its Pods get only a warning too
			d.Severity = diag.Warning
		default:
			d.Severity, d.Location, d.Cause = diag.Warning, diag.Location{}, "new Pods will be denied: "+d.Located()
		}
		problems = problems.With(d)
	}
	return Result{Diagnostics: problems}
}

// A subject is a diagnostic and the text that it is about. Two different bad values may give the same diagnostic.
type subject struct {
	diag.Diagnostic
	text string
}

func (a *Analysis) subjects() []subject {
	texts := map[diag.Location]string{}
	for _, c := range a.Containers {
		for v := range c.Vars.Live() {
			texts[c.Variable(v.Name)] = v.Text + "\x00" + v.Value
		}
		for i, arg := range c.Argv() {
			texts[c.Argument(i)] = arg
		}
	}
	subjects := make([]subject, len(a.Diagnostics))
	for i, d := range a.Diagnostics {
		subjects[i] = subject{d, a.request.Pod.Annotations()[d.Location.Annotation]}
		if d.Code == diag.ReferenceMalformed {
			subjects[i].text = texts[d.Location]
		}
	}
	return subjects
}

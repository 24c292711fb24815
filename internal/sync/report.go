package sync

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/sync/synced"
)

// A Report is the outcome of Once. Its JSON is the output of -o json.
type Report struct {
	DryRun  bool      `json:"dryRun,omitzero"`
	Sources []*Result `json:"sources"`
}

// What has become of a source's Secret. After a failure it is as it was.
const (
	StateCreated   = "created"
	StateUpdated   = "updated"
	StateUnchanged = "unchanged"
	StateFailed    = "failed"
)

// A Result is the outcome for one source.
type Result struct {
	Source   string    `json:"source"`
	Secret   string    `json:"secret"`
	State    string    `json:"state"`
	Problems []Problem `json:"problems,omitzero"`

	source  *synced.Source
	target  *corev1.Secret // as we last saw or wrote it; nil if there is none
	message string         // all the problems, for the Event
	isRace  bool           // it failed only because our view of the Secret was behind
}

// A Problem is one reason why a source has failed.
type Problem struct {
	Code    diag.Code `json:"code"`
	Problem string    `json:"problem"`
	Fix     string    `json:"fix,omitzero"`
}

func problemsOf(list diag.List) (problems []Problem) {
	for _, d := range list {
		problems = append(problems, Problem{d.Code, d.Located(), d.Fix})
	}
	return problems
}

// fail reports whether there are any problems, and records them.
func (r *Result) fail(problems diag.List) bool {
	if len(problems) > 0 {
		r.State, r.Problems, r.message = StateFailed, problemsOf(problems), problems.String()
	}
	return len(problems) > 0
}

// Failed reports whether any source has failed.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Sources, func(r *Result) bool { return r.State == StateFailed })
}

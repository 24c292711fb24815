package inject

import (
	"slices"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
)

// A phase is a set of the admission phases that a rule applies in.
type phase int

const (
	// mutating is for what matters only to wrapping, which is over by the time that the Pod is validated.
	mutating phase = 1 << iota
	validating
	// always is for what keeps a reference from being resolved. Its warnings are given once, when mutating.
	always = mutating | validating
)

// A rule finds the problems of one container, and says when it applies.
type rule struct {
	check     func(p *pod.Pod, c *Container) diag.List
	phases    phase
	decisions []Decision
}

// A podRule finds the problems of the Pod as a whole. Each operation lists its own.
type podRule struct {
	check  func(a *Analysis) diag.List
	phases phase
}

// rules are in the order of their diagnostics. The fields have no keys, so that a rule which leaves one out does not compile.
var rules = []rule{
	{checkRefused, always, []Decision{Refuse}},
	{checkKeptData, always, []Decision{Keep}},
	{checkCommand, mutating, []Decision{Wrap}},
	{checkPullPolicy, mutating, []Decision{Wrap}},
	{checkReferences, always, []Decision{Wrap}},
	{checkSubPaths, mutating, []Decision{Wrap}},
	{checkCapabilities, mutating, []Decision{Wrap}},
	{checkMounts, mutating, []Decision{Wrap}},
	{checkHelperNames, mutating, []Decision{Wrap}},
	{checkProbes, mutating, []Decision{Wrap}},
	{checkInlineInHandlers, always, []Decision{Wrap}},
	{checkCopies, always, []Decision{Wrap}},
	{checkUncopied, mutating, []Decision{Leave, Wrap}},
	{checkPreparer, mutating, []Decision{Wrap}},
	{checkRestart, always, []Decision{Wrap}},
	{checkWrapped, validating, []Decision{Wrap}},
}

// check runs the rules of one phase.
func (a *Analysis) check(now phase) (problems diag.List) {
	if a.overLimit != nil {
		return a.overLimit
	}
	a.dropHarmfulPrecautions()
	report := func(phases phase, found diag.List) {
		if now == validating && phases == always {
			found = found.Errors()
		}
		problems = problems.With(found...)
	}
	checkPod := func(rules []podRule) {
		for _, r := range rules {
			if r.phases&now != 0 {
				report(r.phases, r.check(a))
			}
		}
	}
	first, last := a.operation.rules()
	checkPod(first)
	for _, c := range a.Containers {
		for _, r := range rules {
			if r.phases&now != 0 && slices.Contains(r.decisions, c.Decision) {
				report(r.phases, r.check(a.request.Pod, c))
			}
		}
	}
	checkPod(last)
	return problems
}

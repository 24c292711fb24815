package inject

import (
	"slices"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/delivery"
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

// A rule finds the problems of one container, and says when it applies. It changes nothing.
type rule struct {
	find      func(p *pod.Pod, c *Container) diag.List
	phases    phase
	decisions []Decision
}

// A podRule finds the problems of the Pod as a whole.
type podRule struct {
	find   func(a *Analysis) diag.List
	phases phase
}

// rules are in the order of their diagnostics. The fields have no keys, so that a rule which leaves one out does not compile.
var rules = []rule{
	{referencesInRefused, always, []Decision{Refuse}},
	{dataReadByKeptRunner, always, []Decision{Keep}},
	{doubtfulCommand, mutating, []Decision{Wrap}},
	{unverifiedEntrypoint, mutating, []Decision{Wrap}},
	{invalidReferences, always, []Decision{Wrap, Keep}},
	{secretsInSubPaths, mutating, []Decision{Wrap, Keep}},
	{lostCapabilities, mutating, []Decision{Wrap}},
	{reservedMountPaths, mutating, []Decision{Wrap}},
	{reservedVariables, mutating, []Decision{Wrap}},
	{emptyUsesInProbes, mutating, []Decision{Wrap}},
	{inlineInHandlers, always, []Decision{Wrap}},
	{ambiguousSubPaths, always, []Decision{Wrap}},
	{uncopiedMounts, mutating, []Decision{Leave, Wrap}},
	{preparerObstacles, mutating, []Decision{Wrap}},
	{impossibleRestart, always, []Decision{Wrap}},
	{unwrappedReferences, validating, []Decision{Wrap}},
}

// The rules for a new Pod come before and after those for its containers. Only a few concern ephemeral containers.
var (
	firstPodRules = []podRule{
		{invalidSettings, always},
		{unnamedReferences, always},
		{droppedImageVolume, always},
		{replacedImageVolume, validating},
		{embeddedReferences, mutating},
		{changedImageOfFixedCommand, always},
		{changedImageAfterWrapping, validating},
	}
	lastPodRules = []podRule{
		{hostNetworkIdentity, mutating},
		{deliveryObstacles, mutating},
		{unresolvedWithoutPolicies, mutating},
		{falseResolvedLabel, validating},
		{unknownSkipped, validating},
	}
	ephemeralRules = []podRule{{invalidSettingsIfUsed, always}, {unnamedReferences, always}, {embeddedReferences, mutating}}
)

// runRules returns the diagnostics of one phase. The decisions must be final.
func (a *Analysis) runRules(now phase) (problems diag.List) {
	if a.overLimit != nil {
		return a.overLimit
	}
	report := func(phases phase, found diag.List) {
		if now == validating && phases == always {
			found = found.Errors()
		}
		problems = problems.With(found...)
	}
	runPodRules := func(rules []podRule) {
		for _, r := range rules {
			if r.phases&now != 0 {
				report(r.phases, r.find(a))
			}
		}
	}
	first, last := firstPodRules, lastPodRules
	if a.request.addsEphemeral() {
		first, last = ephemeralRules, nil
	}
	runPodRules(first)
	for _, c := range a.Containers {
		for _, r := range rules {
			if r.phases&now != 0 && slices.Contains(r.decisions, c.Decision) {
				report(r.phases, r.find(a.request.Pod, c))
			}
		}
	}
	runPodRules(last)
	return problems
}

func invalidSettings(a *Analysis) diag.List { return a.settings.diagnostics }

// invalidSettingsIfUsed does not let a running Pod's bad annotation keep out a debugger that needs nothing from us.
func invalidSettingsIfUsed(a *Analysis) diag.List {
	if slices.ContainsFunc(a.Containers, func(c *Container) bool { return c.Decision == Wrap || c.Decision == Refuse }) {
		return a.settings.diagnostics
	}
	return a.settings.diagnostics.Warnings()
}

// unknownSkipped warns of the names in keyferry/skip that the Pod lacks. That is known only once every webhook has had its turn.
func unknownSkipped(a *Analysis) diag.List {
	if len(a.settings.skip) == 0 || a.settings.skip[contract.All] {
		return nil
	}
	return unknownContainers(contract.SkipAnnotation, a.settings.skip, containerNames(a.request.Pod))
}

func droppedImageVolume(a *Analysis) diag.List { return delivery.DroppedVolume(a.request.Pod) }

func replacedImageVolume(a *Analysis) diag.List {
	return delivery.ReplacedVolume(a.request.Pod, a.request.Options.delivery)
}

func deliveryObstacles(a *Analysis) diag.List { return a.obstacles }

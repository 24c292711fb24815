package inject

import (
	"iter"
	"slices"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/delivery"
	"github.com/keyferry/keyferry/internal/pod"
)

// An operation holds all that differs between creating a Pod and adding ephemeral containers to one.
type operation interface {
	// start reads the settings, and returns the containers that the request may change.
	start(req Request) (settings, iter.Seq[*pod.Container])
	// rules returns the rules about the Pod as a whole, in the order of their diagnostics.
	rules() (first, last []podRule)
	// apply carries out an analysis that has no errors, and no container that still needs a lookup.
	apply(a *Analysis, draft *pod.Draft, runnerImage string)
}

func operationOf(req Request) operation {
	if req.Old != nil {
		return addEphemeral{}
	}
	return createPod{}
}

// createPod may change every container, and delivers the runner.
type createPod struct{}

func (createPod) start(req Request) (settings, iter.Seq[*pod.Container]) {
	return readSettings(req), req.Pod.Containers()
}

func (createPod) rules() (first, last []podRule) {
	return []podRule{{checkSettings, always}, {checkUnnamed, always}, {checkVolumeDropped, always}, {checkVolumeReplaced, validating},
			{checkEmbedded, mutating}, {checkFixedOrigins, always}, {checkFinalOrigins, validating}},
		[]podRule{{checkHostNetwork, mutating}, {planDelivery, mutating}, {checkSkipped, validating}}
}

func (createPod) apply(a *Analysis, draft *pod.Draft, runnerImage string) {
	a.findPeers()
	for _, c := range a.Containers {
		if c.Decision == Wrap {
			c.Apply(draft.Edit(c.inPod), a.flags(c))
		}
	}
	if slices.ContainsFunc(a.Containers, (*Container).HasRunner) {
		a.recordOrigins(draft)
	}
	a.placeGates(draft)
	if a.delivery != nil {
		a.delivery.Apply(draft, runnerImage)
	}
}

// addEphemeral may change only the containers that it adds. They use the runner that the Pod has, if any.
type addEphemeral struct{}

func (addEphemeral) start(req Request) (settings, iter.Seq[*pod.Container]) {
	s := readSettings(req)
	s.wrapAll = false   // which leaves auto: "*" must not make every kubectl debug depend on a registry
	s.podLookup = false // the installer has finished
	s.noSubPaths = true
	s.lacksRunner = !delivery.HasRunner(req.Pod)

	old := nameSet{}
	for _, c := range req.Old.Spec.EphemeralContainers {
		old[c.Name] = true
	}
	added := slices.DeleteFunc(slices.Clone(req.Pod.Spec.EphemeralContainers), func(c *pod.Container) bool { return old[c.Name] })
	return s, slices.Values(added)
}

func (addEphemeral) rules() (first, last []podRule) {
	return []podRule{{checkSettingsIfUsed, always}, {checkUnnamed, always}, {checkEmbedded, mutating}}, nil
}

func (addEphemeral) apply(a *Analysis, draft *pod.Draft, _ string) {
	for _, c := range a.Containers {
		if c.Decision == Wrap {
			c.ApplyEphemeral(draft.Edit(c.inPod), a.flags(c))
		}
	}
}

func checkSettings(a *Analysis) diag.List { return a.settings.diagnostics }

// checkSettingsIfUsed does not let a running Pod's bad annotation keep out a debugger that needs nothing from us.
func checkSettingsIfUsed(a *Analysis) diag.List {
	if slices.ContainsFunc(a.Containers, func(c *Container) bool { return c.Decision == Wrap || c.Decision == Refuse }) {
		return a.settings.diagnostics
	}
	return a.settings.diagnostics.Warnings()
}

// checkSkipped warns of the names in keyferry/skip that the Pod lacks. That is known only once every webhook has had its turn.
func checkSkipped(a *Analysis) diag.List {
	if len(a.settings.skip) == 0 || a.settings.skip[contract.All] {
		return nil
	}
	return unknownContainers(contract.SkipAnnotation, a.settings.skip, containerNames(a.request.Pod))
}

func checkVolumeDropped(a *Analysis) diag.List { return delivery.CheckDropped(a.request.Pod) }

func checkVolumeReplaced(a *Analysis) diag.List {
	return delivery.CheckReplaced(a.request.Pod, a.request.Options.delivery)
}

// planDelivery works out how the Pod gets the runner, and returns what prevents that.
func planDelivery(a *Analysis) (problems diag.List) {
	req := delivery.Request{Pod: a.request.Pod, Options: a.request.Options.delivery}
	for _, c := range a.Containers {
		if c.HasRunner() {
			req.Clients = append(req.Clients, delivery.Client{Target: &c.Target, InPod: c.inPod, Kept: c.Decision == Keep})
		}
		if c.fromImage && (c.HasRunner() || c.Reason == Skipped) { // one that was skipped after it was wrapped still starts the runner
			req.Lookups = append(req.Lookups, contract.LookupArg(c.Name, c.Image))
		}
	}
	a.delivery, problems = delivery.NewPlan(req)
	return problems
}

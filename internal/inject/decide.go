package inject

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/delivery"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/oci"
	"github.com/keyferry/keyferry/internal/pod"
)

// decideFromPod decides on each container from the Pod alone. Lookups may change that, and settle makes it final.
func decideFromPod(req Request) *Analysis {
	a := &Analysis{request: req, settings: readSettings(req)}
	expanded := 0
	for inPod := range req.containers() {
		c := a.settings.choose(inPod)
		c.isInit = !req.addsEphemeral() && len(a.Containers) < len(req.Pod.Spec.InitContainers)
		if c.lasts() {
			c.Rotation = a.settings.rotation.flags(req.Pod, inPod)
		}
		if a.settings.frozen && c.Decision == Wrap {
			c.freeze()
		}
		a.Containers = append(a.Containers, c)
		expanded += c.Vars.Expanded
		if expanded > pod.MaxExpanded {
			break
		}
	}
	a.enforceLimits()
	return a
}

// freeze takes back the decision to wrap a container, because the Pod's runner would not know our flags.
func (c *Container) freeze() {
	had := wrap.Flags(c.inPod)
	wasOnlyInspected := had.Inspections != nil && had.Refresh == 0 // such a container was given no refresh
	asksForMore := c.fromImage != had.FromImage || c.Rotation.Refresh > 0 && c.Rotation != had.Rotation && !wasOnlyInspected
	switch {
	case c.Reason == Precaution:
		c.leave("another release has wrapped the Pod")
	case c.Reason == AlreadyWrapped && !asksForMore && c.IsServedBy(c.inPod):
		c.decided(Keep, AlreadyWrapped)
	default:
		c.needsLookup = false
		c.decided(Refuse, FrozenPod)
	}
}

// enforceLimits drops the containers of a Pod that is over a limit, so that nothing more is done for them.
func (a *Analysis) enforceLimits() {
	problem, over := exceededLimit(a.request.Pod, a.Containers)
	if over && a.dropPrecautions(problem) {
		problem, over = exceededLimit(a.request.Pod, a.Containers)
	}
	if over {
		a.Containers, a.overLimit = nil, diag.List{problem}
	}
}

// reopenLookups takes back each command that an earlier lookup wrote, unless a digest shows that it is still its image's.
// The Pod may be a copy, or come from a template that keyferry inject wrapped and kubectl set image has changed.
func (a *Analysis) reopenLookups() {
	reopened := false
	for _, c := range a.Containers {
		if c.Decision != Wrap || c.Reason != AlreadyWrapped || c.fromImage {
			continue
		}
		o, found := storedOrigin(a.request.Pod, c.inPod)
		if !found || o.command == readInPod || o.hasDigestOf(c.Image) {
			continue
		}
		reopened = true
		if o.args != "" {
			c.ownArgs = nil
		}
		command, annotated := a.settings.commands[c.Name]
		c.setCommand(command, c.ownArgs)
		c.needsLookup = !annotated
	}
	if reopened {
		a.enforceLimits()
	}
}

// lookUp asks, concurrently, about the images of the wanted containers, and decides on those again.
func (a *Analysis) lookUp(ctx context.Context, images Images, wanted func(*Container) bool) {
	if !slices.ContainsFunc(a.Containers, wanted) {
		return
	}
	asked := map[Query]*lookup{}
	architecture := a.request.Pod.Architecture()
	for _, c := range a.Containers {
		if wanted(c) {
			// A pin lasts as long as the Pod, so a tag that was pushed a moment ago must not be missed.
			current := c.ImagePullPolicy == corev1.PullAlways || a.request.pins(c.Container)
			c.lookup = lookupFor(asked, Query{Image: c.Image, Architecture: architecture, Current: current})
		}
	}
	runLookups(ctx, images, asked)
	a.useLookups()
}

// useLookups gives each container its image's command, or decides without it if the lookup failed.
func (a *Analysis) useLookups() {
	for _, c := range a.Containers {
		if c.lookup == nil {
			continue
		}
		c.needsLookup = false
		if c.lookup.err != nil {
			if !a.keepEarlierCommand(c) {
				a.settings.decideWithoutEntrypoint(c)
			}
			continue
		}
		// CMD goes to args, so that a later webhook which sets args still replaces CMD.
		c.setCommand(c.lookup.With(c.Args))
		if a.request.pins(c.Container) {
			c.Image += "@" + c.lookup.Digest
		}
	}
	a.enforceLimits()
}

const noEntrypoint = "the container has no command, and the webhook cannot read its image's entrypoint"

func (s *settings) decideWithoutEntrypoint(c *Container) {
	if c.Reason == Precaution {
		c.leave(noEntrypoint)
		return
	}
	if errors.Is(c.lookup.err, oci.ErrNotLinux) {
		c.decided(Refuse, WindowsPod)
		return
	}
	_, isUnusable := errors.AsType[oci.UnusableError](c.lookup.err)
	c.fromImage = s.podLookup && !isUnusable
}

// keepEarlierCommand undoes reopenLookups for a container whose lookup has failed, if its image still has the origin's name.
func (a *Analysis) keepEarlierCommand(c *Container) (kept bool) {
	o, found := storedOrigin(a.request.Pod, c.inPod)
	if !found || !o.mayBe(c.Image) {
		return false
	}
	c.ownArgs = c.inPod.Args
	c.Container, c.lookup = wrap.Undo(c.inPod), nil
	return true
}

// settle makes the decisions final, and works out what follows from them for the Pod as a whole.
func (a *Analysis) settle() {
	a.dropHarmfulPrecautions()
	if a.request.addsEphemeral() {
		return
	}
	if a.settings.auto {
		if a.Unresolved = a.findUnresolved(); a.leaveSharedVolumes() {
			a.Unresolved = a.findUnresolved()
		}
	}
	a.findPeers()
	a.delivery, a.obstacles = a.planDelivery()
}

// leaveSharedVolumes takes back the copies of a volume that another container follows with no copy, and reports whether it did.
// That container would see each update first, so a reloader would signal too early. And the volume may have no reference anyway.
func (a *Analysis) leaveSharedVolumes() (changed bool) {
	var shared nameSet
	for _, u := range a.Unresolved {
		if u.seesUpdates && !u.MayPass {
			shared = shared.with(u.Volume)
		}
	}
	if shared == nil {
		return false
	}
	const why = "another container has no copy of it, and would see each update first"
	for _, c := range a.Containers {
		if c.Decision != Wrap || !c.lasts() {
			continue
		}
		fewer := wrap.NewTarget(c.Container, c.Scope, a.settings.copiesOf(c.inPod, c.Container, shared))
		if len(fewer.Copies) < len(c.Copies) {
			c.Target, c.whyLeft, changed = fewer, why, true
		}
		if c.isPrecaution() && len(c.Copies) == 0 {
			c.leave(why)
		}
	}
	return changed
}

// dropHarmfulPrecautions leaves a container unwrapped if wrapping it as a precaution would draw any diagnostic, even a warning.
// Most such containers have no reference, and would run without Keyferry.
func (a *Analysis) dropHarmfulPrecautions() {
	if !slices.ContainsFunc(a.Containers, (*Container).isPrecaution) {
		return
	}
	for _, c := range a.Containers {
		for _, r := range rules {
			if !c.isPrecaution() || !slices.Contains(r.decisions, Wrap) {
				continue
			}
			if harms := r.find(a.request.Pod, c); len(harms) > 0 {
				c.leave(harms[0].Cause)
			}
		}
	}
	if slices.ContainsFunc(a.Containers, func(c *Container) bool { return c.HasRunner() && !c.isPrecaution() }) {
		return // the Pod needs the runner anyway
	}
	if _, obstacles := a.planDelivery(); len(obstacles) > 0 {
		a.dropPrecautions(obstacles[0])
	}
}

// dropPrecautions leaves every precaution unwrapped, and reports whether there was one.
func (a *Analysis) dropPrecautions(obstacle diag.Diagnostic) (dropped bool) {
	for _, c := range a.Containers {
		if c.isPrecaution() {
			c.leave(obstacle.Cause)
			dropped = true
		}
	}
	return dropped
}

func (c *Container) isPrecaution() bool { return c.Decision == Wrap && c.Reason == Precaution }

func (c *Container) leave(why string) {
	c.needsLookup, c.whyLeft = false, why
	c.decided(Leave, NotSelected)
}

// findPeers marks the containers that follow the same volume as another container.
func (a *Analysis) findPeers() {
	if len(a.settings.files.volumes) == 0 {
		return
	}
	first := map[string]*Container{}
	for _, c := range a.Containers {
		if c.Decision != Wrap || !c.lasts() {
			continue
		}
		for _, volume := range c.FollowedVolumes() {
			if other := first[volume]; other == nil {
				first[volume] = c
			} else if other != c {
				c.HasPeers, other.HasPeers = true, true
			}
		}
	}
}

// planDelivery works out how the Pod gets the runner.
func (a *Analysis) planDelivery() (plan *delivery.Plan, obstacles diag.List) {
	req := delivery.Request{Pod: a.request.Pod, Options: a.request.Options.delivery}
	for _, c := range a.Containers {
		if c.HasRunner() {
			req.Clients = append(req.Clients, delivery.Client{Target: &c.Target, InPod: c.inPod, Kept: c.Decision == Keep})
		}
		if c.fromImage && (c.HasRunner() || c.Reason == Skipped) { // one that was skipped after it was wrapped still starts the runner
			req.Lookups = append(req.Lookups, contract.LookupArg(c.Name, c.Image))
		}
	}
	return delivery.NewPlan(req)
}

package inject

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// A container takes a Secret or a ConfigMap unresolved if it reads variables from it and has no runner, or mounts it and has no copy.
// That is safe only while the object has no reference, which the webhook cannot know. The API server's policies do, and keep it so.

// An Unresolved is one way in which a container takes objects unresolved, though its author has not asked for their text.
type Unresolved struct {
	Container string
	Volume    string // empty for its variables
	Why       string
	// MayPass says that the Pod is admitted even without the policies: no reference is expected there, none could be resolved,
	// or the Pod's own runner refuses one.
	MayPass bool

	seesUpdates bool // it is a mount that the kubelet updates, in a container that lasts
}

func (u Unresolved) String() string {
	if u.Volume == "" {
		return fmt.Sprintf("container %.63s, its variables: %s", u.Container, u.Why)
	}
	return fmt.Sprintf("container %.63s, volume %.63s: %s", u.Container, u.Volume, u.Why)
}

// takenUnresolved yields the index of each such mount of a container, apart from its copies, and then -1 for its variables.
func (s *settings) takenUnresolved(c *pod.Container, copies []wrap.Copy, hasRunner bool) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, mount := range c.VolumeMounts {
			if len(copies) > 0 && copies[0].Mount == i {
				copies = copies[1:]
				continue
			}
			if !s.files.takesObject(mount) || wrap.IsOriginal(mount) || s.pipeline && !s.files.volumes[mount.Name].hasSecret {
				continue
			}
			if !yield(i) {
				return
			}
		}
		isFromKey := func(v pod.EnvVar) bool { return v.IsFromKey() && !contract.IsEngineVariable(v.Name) }
		if !hasRunner && (len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, isFromKey)) {
			yield(-1)
		}
	}
}

// isExempt reports whether the container needs no runner for what it takes: it is ours, or reads its references itself.
func (s *settings) isExempt(c *Container) bool {
	return c.Reason == OurOwn || c.Reason == MirrorPod || s.skip.has(c.Name)
}

// findUnresolved lists what the final decisions leave unresolved.
func (a *Analysis) findUnresolved() (all []Unresolved) {
	s := &a.settings
	for _, c := range a.Containers {
		if s.isExempt(c) {
			continue
		}
		var copies []wrap.Copy
		if c.HasRunner() {
			copies = c.Copies
		}
		mayPass := s.pipeline || s.isEarlier || s.windows || s.options.skipsInAuto(c.Name) || c.Decision == Refuse || c.isOpaque()
		var inspected nameSet // the runner of format 7 refuses to start if one of these volumes has a reference
		if c.Decision == Keep {
			for _, inspection := range wrap.Flags(c.inPod).Inspections {
				inspected = inspected.with(inspection.Volume)
			}
		}
		why, workingDir := "", ""
		for i := range s.takenUnresolved(c.Container, copies, c.HasRunner() || c.Reason == RunsBerglas) {
			if why == "" {
				why = cmp.Or(s.containerObstacle(c.Container), c.whyLeft, "the container cannot be wrapped, or wrapped again")
				workingDir = workingDirOf(c.Container)
			}
			u := Unresolved{Container: c.Name, Why: why, MayPass: mayPass}
			if i >= 0 {
				mount := c.VolumeMounts[i]
				u.Volume, u.Why = mount.Name, cmp.Or(s.mountObstacle(c.Container, workingDir, mount), why)
				u.MayPass = mayPass || inspected[mount.Name]
				u.seesUpdates = c.lasts() && mount.SubPath+mount.SubPathExpr == ""
			}
			all = append(all, u)
		}
	}
	return slices.Compact(all)
}

// unresolvedWithoutPolicies denies what we leave where no policy would stop a reference from reaching it.
func unresolvedWithoutPolicies(a *Analysis) (problems diag.List) {
	if a.request.HasPolicies {
		return nil
	}
	for _, u := range a.Unresolved {
		if u.MayPass {
			continue
		}
		d := diag.Errorf(diag.FileNotResolved, "volume %.63q is not copied, because %s; and no policy here would catch a reference in it",
			u.Volume, u.Why).WithFix(`if it has none, list "-%.63s" in the Pod's annotation %s`, u.Volume, contract.FilesAnnotation)
		if a.settings.files.volumes[u.Volume].layout != nil {
			d.Fix += fmt.Sprintf(`, or "%.63s" to copy it anyway`, u.Volume)
		}
		problems = problems.With(d.At(diag.Location{Container: u.Container}))
	}
	return problems
}

// UnresolvedAsItIs is like Unresolved for the Pod as the request has it, and gives no reasons.
func (a *Analysis) UnresolvedAsItIs() (all []Unresolved) {
	for _, c := range a.Containers {
		if a.settings.isExempt(c) {
			continue
		}
		for i := range a.settings.takenUnresolved(c.inPod, nil, wrap.IsWrapped(c.inPod) || c.Reason == RunsBerglas) {
			all = append(all, Unresolved{Container: c.Name})
			if i >= 0 {
				all[len(all)-1].Volume = c.inPod.VolumeMounts[i].Name
			}
		}
	}
	return all
}

// falseResolvedLabel denies a Pod whose label would hide it from the policies, because a webhook has added to it after our last turn.
func falseResolvedLabel(a *Analysis) diag.List {
	if _, labelled := a.request.Pod.Labels()[contract.ResolvedLabel]; !labelled {
		return nil
	}
	all := a.UnresolvedAsItIs()
	if all == nil {
		return nil
	}
	return diag.List{diag.Errorf(diag.NotWrapped,
		"it takes a Secret or a ConfigMap that is not resolved, though the Pod has the label %s", contract.ResolvedLabel).
		WithFix("take that label out of the manifest; or if a later webhook adds this, list the container in %s", contract.SkipAnnotation).
		At(diag.Location{Container: all[0].Container})}
}

// maxRecorded bounds the annotation's length.
const maxRecorded = 20

// recordUnresolved tells the policies either that they can pass over the Pod, or that a restart would leave it as it is.
// A restored or copied Pod may have either mark already, so each is also taken off.
func (a *Analysis) recordUnresolved(draft *pod.Draft) {
	var label string
	var lines []string
	if a.request.HasPolicies && !a.request.Offline && !a.settings.mirrorPod {
		for _, u := range a.Unresolved[:min(len(a.Unresolved), maxRecorded)] {
			lines = append(lines, u.String())
		}
		if lines == nil && !a.settings.frozen {
			label = "true"
		}
	}
	draft.Label(contract.ResolvedLabel, label)
	draft.Annotate(contract.UnresolvedAnnotation, strings.Join(lines, "\n"))
}

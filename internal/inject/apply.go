package inject

import (
	"slices"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// apply carries out the decisions. The rules must have found no error, and no container may still need a lookup.
func (a *Analysis) apply(draft *pod.Draft, runnerImage string) {
	for _, c := range a.Containers {
		if c.Decision == Wrap {
			c.Apply(draft.Edit(c.inPod), a.flags(c), a.request.addsEphemeral())
		}
	}
	if a.request.addsEphemeral() {
		return
	}
	if slices.ContainsFunc(a.Containers, (*Container).HasRunner) {
		a.recordOrigins(draft)
	}
	a.recordUnresolved(draft)
	a.placeGates(draft)
	if a.delivery != nil {
		a.delivery.Apply(draft, runnerImage)
	}
}

// recordOrigins annotates a new Pod with the origins of its commands, and with the images that we have pinned.
func (a *Analysis) recordOrigins(draft *pod.Draft) {
	p := a.request.Pod
	earlier, pinned := pinnedIn(p), nameSet{}
	for _, c := range a.Containers {
		draft.Annotate(contract.EntrypointAnnotationPrefix+c.Name, a.originAfter(c).String())
		stillPinned := earlier[c.Name] && wrap.IsWrapped(c.inPod) && hasDigest(c.inPod.Image)
		if stillPinned || c.Decision == Wrap && c.Image != c.inPod.Image {
			pinned[c.Name] = true
		}
	}
	recordPins(draft, pinned)
}

// originAfter returns the origin that a container has once the patch is applied.
func (a *Analysis) originAfter(c *Container) origin {
	stored, found := storedOrigin(a.request.Pod, c.inPod)
	lookedUp := c.Decision == Wrap && c.lookup != nil
	switch {
	case c.fromImage && (lookedUp || found):
		return origin{image: c.Image, command: readInPod}
	case lookedUp:
		return newOrigin(c.Image, c.lookup.Entrypoint, len(c.ownArgs) == 0)
	case !found, c.Decision == Wrap && fingerprint(c.Command) != stored.command: // an annotation has replaced the command
		return origin{}
	}
	return stored.withImage(c.Image)
}

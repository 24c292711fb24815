package inject

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// These limits keep our work and the patch in proportion to the Pod's size. No Pod that can run is near them.
const (
	// maxImages bounds the images that need a lookup.
	maxImages = 100
	// maxAddedBytes bounds the estimated size of what wrapping adds. It is twice what etcd stores.
	maxAddedBytes = 3 << 20
)

func tooLarge(format string, args ...any) diag.Diagnostic {
	return diag.Errorf(diag.PodTooLarge, format, args...)
}

// exceededLimit returns the first limit that the Pod is over. Names are validated only after admission, so they can have any length here.
func exceededLimit(p *pod.Pod, containers []*Container) (problem diag.Diagnostic, over bool) {
	images, added, expanded := map[string]bool{}, 0, 0
	for _, c := range containers {
		if c.Decision == Wrap && len(c.Name) > validation.DNS1123LabelMaxLength {
			return tooLarge("its name is over %d characters", validation.DNS1123LabelMaxLength).At(c.Location()), true
		}
		expanded += c.Vars.Expanded
		added += 4 * len(c.Resources) // we decode the resources, and two init containers may copy them
		if c.Decision == Wrap {
			added += c.Growth(len(c.ownArgs) == 0)
		}
		if c.needsLookup {
			images[c.Image] = true
		}
	}
	if slices.ContainsFunc(containers, func(c *Container) bool { return c.fromImage }) {
		added += 2 * wrap.ItemBytes * len(p.Spec.ImagePullSecrets)
	}
	switch {
	case expanded > pod.MaxExpanded:
		return tooLarge("$(VAR) adds over %d MiB to the Pod's variables", pod.MaxExpanded>>20).
			WithFix("use fewer or shorter variables"), true
	case len(images) > 0 && len(p.Architecture()) > validation.LabelValueMaxLength:
		return tooLarge("the architecture that the Pod selects is over %d characters", validation.LabelValueMaxLength), true
	case len(images) > maxImages:
		return tooLarge("the Pod has over %d images whose entrypoints must be read", maxImages).WithFix("set their commands"), true
	case added > maxAddedBytes && slices.ContainsFunc(containers, (*Container).HasRunner):
		return tooLarge("wrapping would write over %d MiB into the Pod", maxAddedBytes>>20).
			WithFix("use fewer arguments, $(…) and selected mounts"), true
	}
	return problem, false
}

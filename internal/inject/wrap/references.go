package wrap

import (
	"fmt"
	"iter"
	"slices"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
)

// References yields the place of each reference that is visible in the container, and of each volume that is said to have some.
// With each, it yields whether that is a variable whose whole value is a bare reference.
func (c *Container) References() iter.Seq2[diag.Location, bool] {
	return func(yield func(diag.Location, bool) bool) {
		for v := range c.Vars.Live() {
			if (v.IsReference || v.HasInline) && !yield(c.Variable(v.Name), v.IsReference) {
				return
			}
		}
		for i, arg := range c.Argv() {
			if pod.Inline(arg) != nil && !yield(c.Argument(i), false) {
				return
			}
		}
		for _, at := range slices.Concat(c.InlineInHandlers(), c.namedVolumes()) {
			if !yield(at, false) {
				return
			}
		}
	}
}

// HasReference reports whether References yields any.
func (c *Container) HasReference() bool {
	for range c.References() {
		return true
	}
	return false
}

func (c *Container) namedVolumes() (places []diag.Location) {
	for _, copied := range c.Copies {
		if copied.volume.named {
			places = append(places, diag.Location{Container: c.Name, Part: fmt.Sprintf("volume %q", c.VolumeMounts[copied.Mount].Name)})
		}
	}
	return places
}

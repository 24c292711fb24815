package inject

import (
	"iter"

	"github.com/keyferry/keyferry/internal/pod"
)

// newEphemeralContainers yields those that this update adds. The others cannot change.
func (m *mutation) newEphemeralContainers() iter.Seq[*pod.Container] {
	old := map[string]bool{}
	for _, c := range m.Old.Spec.EphemeralContainers {
		old[c.Name] = true
	}
	return func(yield func(*pod.Container) bool) {
		for i := range m.draft.Spec.EphemeralContainers {
			if c := &m.draft.Spec.EphemeralContainers[i]; !old[c.Name] && !yield(c) {
				return
			}
		}
	}
}

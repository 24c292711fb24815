package inject

import (
	"iter"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/pod"
)

// A target is a container of the draft that is to be wrapped. If we wrapped it
// before, that has been undone, so that rules see what its author wrote.
type target struct {
	*pod.Container
	env        environment
	wasWrapped bool
}

// selectTargets picks the containers that have a reference, and those that we wrapped before.
func (m *mutation) selectTargets(containers iter.Seq[*pod.Container]) []*target {
	if _, mirror := m.Pod.Annotations()[corev1.MirrorPodAnnotationKey]; mirror {
		return nil // the kubelet runs its own copy, whatever we patch
	}
	skip := m.readNames(SkipAnnotation)

	var targets []*target
	for c := range containers {
		if skip.has(c.Name) || isInstaller(c) {
			continue
		}
		wrapped := IsWrapped(c)
		if wrapped && !unwrap(c) {
			m.Wrapped = append(m.Wrapped, c.Name)
			continue
		}
		if env := readEnvironment(c); wrapped || env.hasReference() {
			targets = append(targets, &target{Container: c, env: env, wasWrapped: wrapped})
		}
	}
	return targets
}

// runsBerglas reports whether "berglas exec" resolves the container's references already.
func (t *target) runsBerglas() bool {
	if t.wasWrapped || len(t.Command) == 0 || path.Base(t.Command[0]) != "berglas" {
		return false
	}
	argv := slices.Concat(t.Command[1:], t.Args)
	if end := slices.Index(argv, "--"); end >= 0 {
		argv = argv[:end]
	}
	return slices.Contains(argv, "exec") // berglas's own flags may come first
}

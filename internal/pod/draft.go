package pod

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A Draft is a copy of a Pod that may be changed, and then gives the patch.
//
// In a container, the patch follows changes to command, args, exec handlers,
// the end of volumeMounts, and helpers put into or taken out of env. Those
// slices are shared with the original: replace them, do not write to them.
type Draft struct {
	Pod
	original *Pod

	newVolumes []corev1.Volume
	newInit    *corev1.Container
	movedInit  int // index of the init container that moves to the front
}

// Draft starts a change to p.
func (p *Pod) Draft() *Draft {
	d := &Draft{Pod: *p, original: p}
	d.Spec.InitContainers = slices.Clone(p.Spec.InitContainers)
	d.Spec.Containers = slices.Clone(p.Spec.Containers)
	d.Spec.EphemeralContainers = slices.Clone(p.Spec.EphemeralContainers)
	return d
}

// Annotate sets an annotation.
func (d *Draft) Annotate(key, value string) {
	var metadata Metadata
	if d.Metadata != nil {
		metadata = *d.Metadata
	}
	metadata.Annotations = map[string]string{}
	maps.Copy(metadata.Annotations, d.Annotations())
	metadata.Annotations[key] = value
	d.Metadata = &metadata
}

// AddVolume adds a volume after the Pod's own.
func (d *Draft) AddVolume(v corev1.Volume) { d.newVolumes = append(d.newVolumes, v) }

// PrependInit makes c the first init container.
func (d *Draft) PrependInit(c *corev1.Container) { d.newInit = c }

// MoveInitToFront makes init container i the first, with all its fields.
func (d *Draft) MoveInitToFront(i int) { d.movedInit = i }

package wrap

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/pod"
)

// A Inspected is a volume in which the runner looks for references, and resolves none.
type Inspected struct {
	projections []pod.Projection
	followed    []string // see [contract.Inspection.Followed]
}

// NewInspected returns a inspected volume.
func NewInspected(projections []pod.Projection) *Inspected {
	return &Inspected{projections: projections}
}

// findInspections returns the container's mounts of inspected volumes.
func findInspections(c *pod.Container, inspected map[string]*Inspected) (inspections []contract.Inspection) {
	for _, m := range c.VolumeMounts {
		if v := inspected[m.Name]; v != nil && m.MountPath != TokenMountPath {
			inspections = append(inspections, contract.Inspection{
				Volume: m.Name, MountPath: MountPath(m), SubPath: m.SubPath, Followed: v.followed,
			})
		}
	}
	return inspections
}

// A key is one entry of a Secret or a ConfigMap.
type key struct {
	pod.Object
	name string
}

// maxFollowed bounds the work, and the runner's flags. A container's own *_FILE variables are exempt however many there are.
const maxFollowed = 32

// ExemptFollowed tells each inspected volume which of its files the Pod reads through *_FILE variables.
// A chart mounts one Secret in several containers, and each reads only some keys.
func ExemptFollowed(p *pod.Pod, inspected map[string]*Inspected) {
	var keys []key
	looked := 0
	for c := range p.Containers() {
		for _, v := range c.Env {
			if strings.HasSuffix(v.Name, contract.FileSuffix) && path.IsAbs(v.Value) && looked < maxFollowed {
				looked++
				keys = append(keys, keysAt(path.Clean(v.Value), c.VolumeMounts, inspected)...)
			}
		}
	}
	keys = keys[:min(len(keys), maxFollowed)]
	if len(keys) == 0 {
		return
	}
	for _, v := range inspected {
		for _, projection := range v.projections {
			v.followed = append(v.followed, pathsOf(keys, projection)...)
		}
		slices.Sort(v.followed)
		v.followed = slices.Compact(v.followed)
		v.followed = v.followed[:min(len(v.followed), maxFollowed)]
	}
}

// keysAt returns the keys that may be mounted at a file.
func keysAt(file string, mounts []corev1.VolumeMount, inspected map[string]*Inspected) (keys []key) {
	var nearest corev1.VolumeMount
	var below string
	for _, m := range mounts {
		if rest, within := strings.CutPrefix(file+"/", MountPath(m)+"/"); within && (nearest.Name == "" || len(rest) < len(below)) {
			nearest, below = m, rest
		}
	}
	if inspected[nearest.Name] == nil {
		return nil
	}
	inVolume := path.Join(nearest.SubPath, below)
	for _, projection := range inspected[nearest.Name].projections {
		if len(projection.Items) == 0 {
			keys = append(keys, key{projection.Object, inVolume})
		}
		for _, item := range projection.Items {
			if path.Clean(item.Path) == inVolume {
				keys = append(keys, key{projection.Object, item.Key})
			}
		}
	}
	return keys
}

// pathsOf returns the paths that a projection gives to the keys.
func pathsOf(keys []key, projection pod.Projection) (paths []string) {
	for _, k := range keys {
		if k.Object == projection.Object && len(projection.Items) == 0 {
			paths = append(paths, k.name)
		}
	}
	for _, item := range projection.Items {
		if slices.Contains(keys, key{projection.Object, item.Key}) {
			paths = append(paths, path.Clean(item.Path))
		}
	}
	return paths
}

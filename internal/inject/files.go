package inject

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// A mount is copied if keyferry/files selects its volume. Under auto, every other mount of a Secret or a ConfigMap is copied too,
// unless a copy might differ from it. The webhook cannot know which of them has a reference, or will get one.

// files is what a Pod's volumes and its annotation keyferry/files say about copies.
type files struct {
	named, leftAlone nameSet
	volumes          map[string]*volume // by name: those that are selected, or that hold a Secret or a ConfigMap
}

type volume struct {
	layout         *wrap.Volume // nil if it cannot be copied
	isSelected     bool         // by keyferry/files
	objects        int          // how many Secrets and ConfigMaps it holds
	hasSecret      bool
	isPrivate      bool // others may not read some file in it
	hasAnnotations bool // some file in it has the Pod's annotations
}

func (r *reader) readFiles() (f files) {
	for item := range strings.SplitSeq(r.pod.Annotations()[contract.FilesAnnotation], ",") {
		name, isLeftAlone := strings.CutPrefix(strings.TrimSpace(item), "-")
		switch {
		case name == "" && !isLeftAlone:
		case !isName(name), f.named[name] && isLeftAlone, f.leftAlone[name] && !isLeftAlone:
			r.invalid(contract.FilesAnnotation, "it is not a list of volume names",
				`write it like "config,tls", "*" for all, or "-config" to leave one alone`)
			return files{}
		case isLeftAlone:
			f.leftAlone = f.leftAlone.with(name)
		default:
			f.named = f.named.with(name)
		}
	}
	return f
}

func (r *reader) readVolumes(f files) map[string]*volume {
	volumes, present := map[string]*volume{}, nameSet{contract.All: true}
	for _, inPod := range r.pod.Spec.Volumes {
		present[inPod.Name] = true
		projections, copyable := inPod.Projections()
		isMatched := copyable && f.named[contract.All] && !f.leftAlone[inPod.Name]
		v := &volume{isSelected: f.named[inPod.Name] || isMatched, hasAnnotations: inPod.AnnotationFields() != nil}
		for _, p := range projections {
			if p.Kind != "" {
				v.objects++
			}
			v.hasSecret, v.isPrivate = v.hasSecret || p.Kind == pod.KindSecret, v.isPrivate || p.IsPrivate()
		}
		if copyable {
			v.layout = wrap.NewVolume(projections, f.named[inPod.Name])
		} else if v.isSelected {
			r.report(diag.Errorf(diag.VolumeUnsupported,
				"volume %q is not a Secret, a ConfigMap, or a projection of those without a token or a certificate", inPod.Name).
				WithFix("take it out of the annotation, and put the files that have references in a volume of their own").
				At(diag.Location{Annotation: contract.FilesAnnotation}))
		}
		if copyable || v.objects > 0 {
			volumes[inPod.Name] = v
		}
	}
	for _, name := range slices.Concat(f.named.sorted(), f.leftAlone.sorted()) {
		if !present[name] {
			r.report(diag.Warningf(diag.AnnotationUnused,
				"annotation %s names volume %q, which this Pod does not have", contract.FilesAnnotation, name))
		}
	}
	return volumes
}

// volumeOf returns nil unless a mount could hold references. The ServiceAccount's token does not count.
func (f files) volumeOf(mount corev1.VolumeMount) *volume {
	if mount.MountPath == contract.TokenMountPath {
		return nil
	}
	return f.volumes[mount.Name]
}

// takesObject reports whether a mount has a Secret or a ConfigMap whose text the author has not asked to keep.
func (f files) takesObject(mount corev1.VolumeMount) bool {
	v := f.volumeOf(mount)
	return v != nil && v.objects > 0 && (v.isSelected || !f.leftAlone.has(mount.Name))
}

// copiesOf returns the function that picks a container's copies. authored is the container with any earlier wrapping undone.
// The volumes in except are copied only if they have to be.
func (s *settings) copiesOf(inPod, authored *pod.Container, except nameSet) func(corev1.VolumeMount) *wrap.Volume {
	if len(s.files.volumes) == 0 {
		return nil
	}
	earlier := wrap.CopiedPaths(inPod) // they stay, because kubectl debug --copy-to drops the annotations that asked for them
	isAutomatic := s.copiesByItself() && s.containerObstacle(authored) == ""
	workingDir := workingDirOf(authored)
	return func(mount corev1.VolumeMount) *wrap.Volume {
		v := s.files.volumeOf(mount)
		switch {
		case v == nil:
			return nil
		case v.isSelected, earlier[mount.MountPath] != "" && !s.afresh:
			return v.layout
		case isAutomatic && !except[mount.Name] && s.files.takesObject(mount) && s.mountObstacle(authored, workingDir, mount) == "":
			return v.layout
		}
		return nil
	}
}

// copiesByItself reports whether a volume that the author has not selected may be copied.
func (s *settings) copiesByItself() bool { return s.auto && !s.frozen && !s.noSubPaths }

// What copies need of a container's memory limit, and how many objects are sure to fit the runner's own limit on copies.
const (
	runnerBytes    = 8 << 20
	bytesPerObject = 2 << 20 // a Secret or a ConfigMap of the largest size, and its next version during an update
	maxObjects     = 64
)

// containerObstacle says why none of a container's mounts is copied unless the author asks. It is empty if they may be.
func (s *settings) containerObstacle(c *pod.Container) string {
	objects, counted := 0, nameSet{}
	for _, mount := range c.VolumeMounts {
		isAnotherKey := mount.SubPath != "" && counted[mount.Name]
		if s.files.takesObject(mount) && !isAnotherKey {
			objects, counted[mount.Name] = objects+s.files.volumes[mount.Name].objects, true
		}
	}
	switch {
	case s.options.skipsInAuto(c.Name):
		return "KEYFERRY_AUTO_SKIP lists the container"
	case s.pipeline:
		return "a pipeline's volumes may hold outsiders' text"
	case objects > maxObjects:
		return fmt.Sprintf("the container mounts over %d objects", maxObjects)
	case objects == 0:
		return ""
	}
	limit := c.Limit(corev1.ResourceMemory)
	if limit.IsZero() {
		limit = s.memoryLimit
	}
	if !limit.IsZero() && limit.Value() < runnerBytes+int64(objects)*bytesPerObject {
		return fmt.Sprintf("a memory limit of %s might not hold copies of %d objects", &limit, objects)
	}
	return ""
}

// runtimeFiles are read by the container runtime, before the runner could write their copies.
var runtimeFiles = []string{"/etc/passwd", "/etc/group"}

// mountObstacle says how a copy of a mount might differ from it. It is empty if the app could not tell.
func (s *settings) mountObstacle(c *pod.Container, workingDir string, mount corev1.VolumeMount) string {
	v, mountPath := s.files.volumes[mount.Name], wrap.MountPath(mount)
	dir := strings.TrimSuffix(mountPath, "/") + "/"
	covers := func(file string) bool { return file == mountPath || strings.HasPrefix(file, dir) }
	switch {
	case v.layout == nil:
		return "it has a token or a certificate that the kubelet renews"
	case v.hasAnnotations && s.scope.Named == nil: // with keyferry/env, the runner takes such a file for data
		return "it has the Pod's annotations, which may hold outsiders' text"
	case v.isPrivate && !isRoot(s.pod, c):
		return "others may not read its files, and a copy would belong to the container's user and not to root"
	case mount.SubPathExpr != "":
		return "it is mounted with subPathExpr"
	case mount.SubPath != "" && !isRoot(s.pod, c) && v.layout.IsDirectory(path.Join("/", mount.SubPath)):
		return "its subPath is a directory, and the kubelet would create the copy's with mode 1777"
	case covers(workingDir) && workingDir != mountPath:
		return "the container's workingDir is inside it"
	case slices.ContainsFunc(runtimeFiles, covers):
		return "the container runtime reads it"
	}
	return ""
}

// workingDirOf takes time in the length of the path, so it is called once for all of a container's mounts.
func workingDirOf(c *pod.Container) string { return path.Join("/", c.WorkingDir) }

// isRoot is false for a container that runs as its image's user, since only the image says who that is.
func isRoot(p *pod.Pod, c *pod.Container) bool {
	user := p.UserOf(c)
	return user != nil && *user == 0
}

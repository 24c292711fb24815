package inject

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/plan"
	"github.com/keyferry/keyferry/internal/pod"
)

const (
	binVolume = "keyferry-bin"
	runVolume = "keyferry-run"
)

func isBinMount(mount corev1.VolumeMount) bool {
	return mount.Name == binVolume && mount.MountPath == plan.BinDir
}

func isRunMount(mount corev1.VolumeMount, container string) bool {
	return mount.Name == runVolume && mount.MountPath == plan.RunDir && mount.SubPath == container
}

func hasOurMounts(c *pod.Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, isBinMount) &&
		slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return isRunMount(mount, c.Name) })
}

// mount gives the container the runner, and its own folder of the memory volume.
func (m *mutation) mount(t *target) {
	var hasBin, hasRun bool
	for _, mount := range t.VolumeMounts {
		switch {
		case isBinMount(mount):
			hasBin = true
		case isRunMount(mount, t.Name):
			hasRun = true
		case isInOurWay(mount.MountPath):
			m.fault(t.Name, "", "it mounts volume %q at %q, and Keyferry needs %s and %s; mount the volume elsewhere",
				mount.Name, mount.MountPath, plan.BinDir, plan.RunDir)
		}
	}
	t.VolumeMounts = slices.Clip(t.VolumeMounts)
	if !hasBin {
		t.VolumeMounts = append(t.VolumeMounts, corev1.VolumeMount{Name: binVolume, MountPath: plan.BinDir, ReadOnly: true})
	}
	if !hasRun && m.Old == nil { // an ephemeral container may not use subPath, and has no probes
		t.VolumeMounts = append(t.VolumeMounts, corev1.VolumeMount{Name: runVolume, MountPath: plan.RunDir, SubPath: t.Name})
	}
}

// isInOurWay reports whether a mount would hold ours, hide one, or lie inside one.
func isInOurWay(mountPath string) bool {
	if !strings.Contains(mountPath, plan.Root[1:]) {
		return false
	}
	dir := path.Clean("/"+mountPath) + "/" // the kubelet roots a relative path
	return dir == plan.Root+"/" || strings.HasPrefix(dir, plan.BinDir+"/") || strings.HasPrefix(dir, plan.RunDir+"/")
}

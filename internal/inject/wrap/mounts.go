package wrap

import (
	"cmp"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/pod"
)

// binMount holds the runner.
var binMount = pod.MountItem{Name: contract.BinVolume, MountPath: contract.BinDir, ReadOnly: true}

// runMount returns the mount of a container's own directory in the memory volume.
func runMount(container string) pod.MountItem {
	return pod.MountItem{Name: contract.RunVolume, MountPath: contract.RunDir, SubPath: container}
}

// IsBinMount reports whether a mount is that of the volume which holds the runner.
func IsBinMount(mount corev1.VolumeMount) bool {
	return mount.Name == contract.BinVolume && mount.MountPath == contract.BinDir
}

// IsRunMount reports whether a mount is that of the container's own directory in the memory volume.
func IsRunMount(mount corev1.VolumeMount, container string) bool {
	return mount.Name == contract.RunVolume && mount.MountPath == contract.RunDir && mount.SubPath == container
}

func hasRunMount(c *pod.Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return IsRunMount(mount, c.Name) })
}

// HasMounts reports whether the container has both of the runner's mounts.
func HasMounts(c *pod.Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, IsBinMount) && hasRunMount(c)
}

// MountPath returns a mount's path as the kubelet reads it, which roots a relative one.
func MountPath(mount corev1.VolumeMount) string { return path.Join("/", mount.MountPath) }

// wrappedMounts returns the container's mounts once it is wrapped.
// It reuses the mounts of an earlier wrapping, so that wrapping again gives no patch.
func (c *Target) wrappedMounts(current []pod.MountItem, isEphemeral bool) []pod.MountItem {
	type place struct{ mountPath, subPath string }
	earlier := map[place]pod.MountItem{}
	hadCopies := len(current) > len(c.VolumeMounts) // Undo has taken the copies' mounts out of c.VolumeMounts
	mounts := make([]pod.MountItem, 0, len(current)+2)
	for _, item := range current {
		if hadCopies && isCopyMount(c.Name, item.Name, item.SubPath) {
			earlier[place{item.MountPath, item.SubPath}] = item
			continue
		}
		item.MountPath = c.VolumeMounts[len(mounts)].MountPath
		mounts = append(mounts, item)
	}
	for n, copied := range c.Copies {
		mounts[copied.Mount].MountPath = contract.OriginalPath(n)
	}

	if !slices.ContainsFunc(c.VolumeMounts, IsBinMount) {
		mounts = append(mounts, binMount)
	}
	if !hasRunMount(c.Container) && !isEphemeral { // an ephemeral container may not use subPath
		mounts = append(mounts, runMount(c.Name))
	}
	for _, item := range c.copyMounts() {
		mounts = append(mounts, cmp.Or(earlier[place{item.MountPath, item.SubPath}], item))
	}
	return mounts
}

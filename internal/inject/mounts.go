package inject

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
)

func isBinMount(mount corev1.VolumeMount) bool {
	return mount.Name == contract.BinVolume && mount.MountPath == contract.BinDir
}

func isRunMount(mount corev1.VolumeMount, container string) bool {
	return mount.Name == contract.RunVolume && mount.MountPath == contract.RunDir && mount.SubPath == container
}

func hasRunMount(c *pod.Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return isRunMount(mount, c.Name) })
}

func hasOurMounts(c *pod.Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, isBinMount) && hasRunMount(c)
}

// wrappedMounts returns the container's mounts once it is wrapped. It reuses those of an earlier wrapping, so that wrapping again gives no patch.
func (c *Container) wrappedMounts(current []pod.MountItem, ephemeral bool) (mounts []pod.MountItem) {
	mounts = make([]pod.MountItem, 0, len(current)+2)
	earlier := map[[2]string]pod.MountItem{}
	for _, item := range current {
		if c.unwrapped && isCopyMount(c.Name, item.Name, item.SubPath) {
			earlier[[2]string{item.MountPath, item.SubPath}] = item
		} else {
			item.MountPath = c.VolumeMounts[len(mounts)].MountPath
			mounts = append(mounts, item)
		}
	}
	for n, copied := range c.Copies {
		mounts[copied.Mount].MountPath = contract.SourcePath(n)
	}

	if !slices.ContainsFunc(c.VolumeMounts, isBinMount) {
		mounts = append(mounts, pod.MountItem{Name: contract.BinVolume, MountPath: contract.BinDir, ReadOnly: true})
	}
	if !hasRunMount(c.Container) && !ephemeral { // an ephemeral container may not use subPath, and has no probes
		mounts = append(mounts, pod.MountItem{Name: contract.RunVolume, MountPath: contract.RunDir, SubPath: c.Name})
	}
	for _, item := range c.copyMounts() {
		mounts = append(mounts, cmp.Or(earlier[[2]string{item.MountPath, item.SubPath}], item))
	}
	return mounts
}

func checkMounts(_ *pod.Pod, c *Container) (problems diag.List) {
	ours := []string{contract.BinDir, contract.RunDir}
	if len(c.Copies) > 0 {
		ours = append(ours, contract.SourceDir)
	}
	for _, mount := range c.VolumeMounts {
		if !isBinMount(mount) && !isRunMount(mount, c.Name) && overlaps(mount, ours) {
			problems = problems.With(diag.Errorf(diag.NameReserved, "it mounts volume %.63q at %.255q, and Keyferry needs %s",
				mount.Name, mount.MountPath, strings.Join(ours, " and ")).WithFix("mount the volume elsewhere").At(c.location()))
		}
	}
	return problems
}

// overlaps reports whether a mount would contain our directories, hide one, or lie inside one.
func overlaps(mount corev1.VolumeMount, ours []string) bool {
	if !strings.Contains(mount.MountPath, contract.Root[1:]) {
		return false
	}
	dir := mountPath(mount)
	return dir == contract.Root || slices.ContainsFunc(ours, func(our string) bool { return strings.HasPrefix(dir+"/", our+"/") })
}

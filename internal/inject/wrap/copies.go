package wrap

import (
	"fmt"
	"iter"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/pod"
)

// A Copy is a mount that the app sees with its references resolved. Package contract has the layout.
type Copy struct {
	// Mount is its index in the container's VolumeMounts.
	Mount int

	volume *Volume
	isFile bool
	root   string // its path in the volume
	// The container runtime cannot make a mount point inside a read-only mount. These are the mount points inside this copy.
	nestedDirectories, nestedFiles []string
}

// HasDirectories reports whether the copy's volume has subdirectories.
func (c Copy) HasDirectories() bool { return len(c.volume.directories) > 0 }

func findCopies(c *pod.Container, copied func(corev1.VolumeMount) *Volume) (copies []Copy) {
	if copied == nil {
		return nil
	}
	const notCopied = -1
	byPath := map[string]int{} // every mount, with the number of its copy
	for i, mount := range c.VolumeMounts {
		byPath[MountPath(mount)] = notCopied
		if v := copied(mount); v != nil {
			byPath[MountPath(mount)] = len(copies)
			root := path.Join("/", mount.SubPath)
			copies = append(copies, Copy{Mount: i, volume: v, isFile: mount.SubPathExpr != "" || !v.IsDirectory(root), root: root})
		}
	}
	for _, mount := range c.VolumeMounts {
		n, below, nested := Enclosing(byPath, MountPath(mount))
		if !nested || n == notCopied || copies[n].isFile {
			continue
		}
		outer := &copies[n]
		coversFile := outer.volume.files[path.Join(outer.root, below)]
		if coversFile && mount.SubPath+mount.SubPathExpr != "" {
			outer.nestedFiles = append(outer.nestedFiles, contract.CopyName(n)+below)
		} else {
			outer.nestedDirectories = append(outer.nestedDirectories, contract.CopyName(n)+below)
		}
	}
	return copies
}

func (c *Target) copyFlags() (flags []contract.Copy) {
	for _, copied := range c.Copies {
		mount := c.VolumeMounts[copied.Mount]
		flags = append(flags, contract.Copy{MountPath: MountPath(mount), SubPath: mount.SubPath + mount.SubPathExpr})
	}
	return flags
}

// copyMounts returns the mounts that show the copies to the app. They must come after the container's run mount:
// the kubelet creates subPaths in order, and may leave a directory that it makes on the way unwritable.
func (c *Target) copyMounts() (mounts []pod.MountItem) {
	add := func(name, mountPath string) {
		mounts = append(mounts, pod.MountItem{Name: contract.RunVolume, SubPath: c.Name + "/" + name, MountPath: mountPath, ReadOnly: true})
	}
	for n, copied := range c.Copies {
		add(contract.CopyName(n), c.VolumeMounts[copied.Mount].MountPath)
		for i, name := range copied.nestedDirectories {
			add(name, fmt.Sprint(contract.OriginalPath(n), "-", i)) // only so that the kubelet creates the directory
		}
	}
	if c.HasPeers {
		mounts = append(mounts, pod.MountItem{Name: contract.RunVolume, SubPath: contract.PeersSubPath, MountPath: contract.PeersDir})
	}
	return mounts
}

// FollowedVolumes returns the volumes whose copies follow the kubelet, which updates nothing under a subPath.
func (c *Target) FollowedVolumes() (names []string) {
	for _, copied := range c.Copies {
		if mount := c.VolumeMounts[copied.Mount]; mount.SubPath+mount.SubPathExpr == "" {
			names = append(names, mount.Name)
		}
	}
	return names
}

// isCopyMount reports whether a mount is one of copyMounts.
func isCopyMount(container, volume, subPath string) bool {
	below, isOwn := strings.CutPrefix(subPath, container)
	isCopy := isOwn && strings.HasPrefix(below, "/"+contract.CopyPrefix)
	return volume == contract.RunVolume && (isCopy || subPath == contract.PeersSubPath)
}

// withoutCopies returns the container's mounts as its author wrote them, plus the runner's two.
func withoutCopies(c *pod.Container) (mounts []corev1.VolumeMount) {
	authors := map[string]string{} // the author's path for each moved mount, by its new path
	for _, m := range c.VolumeMounts {
		if isCopyMount(c.Name, m.Name, m.SubPath) {
			authors[contract.OriginalsDir+"/"+strings.TrimPrefix(m.SubPath, c.Name+"/"+contract.CopyPrefix)] = m.MountPath
		} else {
			mounts = append(mounts, m)
		}
	}
	for i := range mounts {
		if original, moved := authors[mounts[i].MountPath]; moved {
			mounts[i].MountPath = original
		}
	}
	return mounts
}

// CopiedPaths returns the paths at which an earlier wrapping has given the container copies, as its author wrote them.
// With each is the copy's subPath in the memory volume.
func CopiedPaths(c *pod.Container) (paths map[string]string) {
	for _, mount := range c.VolumeMounts {
		if isCopyMount(c.Name, mount.Name, mount.SubPath) {
			if paths == nil {
				paths = map[string]string{}
			}
			paths[mount.MountPath] = mount.SubPath
		}
	}
	return paths
}

// IsOriginal reports whether wrapping has moved a mount, to put a copy in its place.
func IsOriginal(mount corev1.VolumeMount) bool {
	return strings.HasPrefix(mount.MountPath, contract.OriginalsDir+"/")
}

// Placeholders returns the files, in the container's own directory, that must exist before it starts.
func (c *Target) Placeholders() (names []string) {
	for n, copied := range c.Copies {
		names = append(names, copied.nestedFiles...)
		if copied.isFile {
			names = append(names, contract.CopyName(n))
		}
	}
	return names
}

// PlaceholderMounts returns the mounts that it takes to create the Placeholders, under a root directory.
// They include each file's original, because the kubelet mounts an empty directory for a key that is missing.
func (c *Target) PlaceholderMounts(root string) []pod.MountItem {
	mounts := []pod.MountItem{runMount(c.Name)}
	for n, copied := range c.Copies {
		if m := c.VolumeMounts[copied.Mount]; copied.isFile && m.SubPathExpr == "" {
			mounts = append(mounts, pod.MountItem{Name: m.Name, MountPath: contract.OriginalPath(n), SubPath: m.SubPath, ReadOnly: true})
		}
	}
	for i := range mounts {
		mounts[i].MountPath = root + mounts[i].MountPath
	}
	return mounts
}

// A Volume is the layout of one that can be copied.
type Volume struct {
	isNamed bool // by keyferry/files, so it is taken to hold a reference
	// The paths that its items give. A key that no item lists is a file at the top.
	files, directories map[string]bool
}

// NewVolume returns the layout of a volume.
func NewVolume(projections []pod.Projection, isNamed bool) *Volume {
	v := &Volume{isNamed: isNamed, files: map[string]bool{}, directories: map[string]bool{}}
	for _, projection := range projections {
		for _, item := range projection.Items {
			file := path.Join("/", item.Path)
			v.files[file] = true
			for dir := range parents(file) {
				v.directories[dir] = true
			}
		}
	}
	return v
}

// IsDirectory takes a clean path in the volume. Keys have no slashes, so only items can make a directory.
func (v *Volume) IsDirectory(name string) bool {
	return name == "/" || name == "/..data" || v.directories[name]
}

// maxPathBytes is Linux's PATH_MAX.
const maxPathBytes = 4096

// parents yields the directories above a clean, absolute path, nearest first, without the root.
func parents(file string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for len(file) <= maxPathBytes {
			file = file[:strings.LastIndexByte(file, '/')]
			if file == "" || !yield(file) {
				return
			}
		}
	}
}

// Enclosing returns the value of the nearest directory above file, and the rest of file's path.
func Enclosing[T any](byPath map[string]T, file string) (value T, below string, found bool) {
	for dir := range parents(file) {
		if value, found := byPath[dir]; found {
			return value, file[len(dir):], true
		}
	}
	return value, "", false
}

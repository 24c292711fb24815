package analyze

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/resolve"
)

// A file is a key of a Secret or a ConfigMap in a volume.
type file struct {
	Key
	volume string
}

// mounts are some of a container's mounts, laid out as the runner finds those that it copies.
type mounts struct {
	list  []resolve.Mount
	fs    fstest.MapFS
	files map[string]file // by the path that the app sees
}

// add mounts files, whose paths start at the mount's own, which is "/".
func (m *mounts) add(volume string, mount resolve.Mount, files map[string]Key) {
	if len(files) == 0 {
		return
	}
	if m.files == nil {
		m.fs, m.files = fstest.MapFS{}, map[string]file{}
	}
	mount.Root = contract.OriginalPath(len(m.list))
	m.list = append(m.list, mount)
	for name, key := range files {
		put(m.fs, path.Join(mount.Root, name), key)
		m.files[path.Join(mount.Path, name)] = file{key, volume}
	}
}

func put(files fstest.MapFS, name string, key Key) {
	files[strings.TrimPrefix(name, "/")] = &fstest.MapFile{Data: []byte(key.value())}
}

// discover returns the references in the files.
func (m *mounts) discover() (uses []Use) {
	for _, u := range usesOf(resolve.Discover(resolve.Input{Mounts: m.list, FS: m.fs})) {
		f := m.files[u.At.File]
		uses = append(uses, Use{Use: u, From: f.Key, Volume: f.volume, Unselected: true})
	}
	return uses
}

// mount returns the container's Secrets and ConfigMaps: those that the runner copies, and the others.
func (w *Workload) mount(c *pod.Container, env *environment, copies []contract.Copy) (selected, others mounts) {
	mountPaths := map[string]bool{}
	for _, mount := range c.VolumeMounts {
		mountPaths[wrap.MountPath(mount)] = true
	}
	for _, mount := range c.VolumeMounts {
		into, at := &others, resolve.Mount{Path: wrap.MountPath(mount), SubPath: mount.SubPath + mount.SubPathExpr}
		n := slices.IndexFunc(copies, func(copied contract.Copy) bool { return copied.MountPath == at.Path })
		if n >= 0 {
			into = &selected
		}
		all := w.volumeFiles(mount.Name)
		subPath := path.Join("/", cmp.Or(mount.SubPath, env.expand(mount.SubPathExpr).Value))
		if strings.Contains(subPath, resolve.Unknown) { // it may be any of the volume's files
			for _, name := range slices.Sorted(maps.Keys(all)) {
				candidate := resolve.Mount{Path: at.Path + " (" + name[1:] + ")", SubPath: name}
				into.add(mount.Name, candidate, map[string]Key{"/": all[name]})
			}
			continue
		}
		files := map[string]Key{}
		for name, key := range all {
			rest, within := strings.CutPrefix(name+"/", strings.TrimSuffix(subPath, "/")+"/")
			// The runner reads the whole of a mount that it copies.
			if within && (n >= 0 || !isCovered(path.Join(at.Path, rest), at.Path, mountPaths)) {
				files[path.Join("/", rest)] = key
			}
		}
		into.add(mount.Name, at, files)
	}
	return selected, others
}

// isCovered reports whether another mount hides a file of the mount at root.
func isCovered(file, root string, mountPaths map[string]bool) bool {
	for ; len(file) > len(root); file = path.Dir(file) {
		if mountPaths[file] {
			return true
		}
	}
	return false
}

// volumeFiles returns a volume's keys by their paths from "/". It may leave out those that are not relevant.
func (w *Workload) volumeFiles(name string) map[string]Key {
	files := map[string]Key{}
	projections, _ := w.Pod.Volume(name).Projections()
	for _, p := range projections {
		o := w.analysis.find(p.Object, w.Namespace)
		if o == nil {
			continue
		}
		items := p.Items
		if len(items) == 0 {
			for _, key := range o.relevant {
				items = append(items, pod.Item{Key: key, Path: key})
			}
			for earlier := range files { // a later projection overwrites these
				items = append(items, pod.Item{Key: earlier[1:], Path: earlier})
			}
		}
		for _, item := range items {
			if key := (Key{o, item.Key}); key.exists() {
				files[path.Join("/", item.Path)] = key
			}
		}
	}
	return files
}

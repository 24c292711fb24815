package wrap

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/pod"
)

// A Scope is what wrapping a container has to know of its Pod. The zero value is an ordinary Pod.
type Scope struct {
	// Named says which of the Pod's own text may hold references.
	Named pod.Named

	// objectVolumes has each volume that holds a Secret or a ConfigMap, with its files from the downward API. It is set only with Named.
	objectVolumes map[string][]string
	// written has the volumes whose files the kubelet writes from the API server's objects. Nothing in the Pod can change those.
	written map[string]bool
}

// NewScope returns the scope of a Pod's containers.
func NewScope(p *pod.Pod, named pod.Named) Scope {
	s := Scope{Named: named}
	if named == nil {
		s.written = make(map[string]bool, len(p.Spec.Volumes))
		for _, v := range p.Spec.Volumes {
			s.written[v.Name] = v.Secret != nil || v.ConfigMap != nil || v.Projected != nil || v.Downward != nil
		}
		return s
	}
	s.objectVolumes = map[string][]string{}
	for _, v := range p.Spec.Volumes {
		projections, _ := v.Projections()
		var downward []string
		for _, projection := range projections {
			for _, item := range projection.Items {
				if projection.Kind == "" {
					downward = append(downward, path.Join("/", item.Path))
				}
			}
		}
		if slices.ContainsFunc(projections, func(p pod.Projection) bool { return p.Kind != "" }) {
			s.objectVolumes[v.Name] = downward
		}
	}
	return s
}

// HasData reports whether the container's arguments, and the variables that keyferry/env does not name, are data.
func (c *Target) HasData() bool { return c.Named != nil }

// OwnArgv returns the arguments that may hold references: all of Argv, or none.
func (c *Target) OwnArgv() []string {
	if c.HasData() {
		return nil
	}
	return c.Argv()
}

// only returns [contract.Exec.Only] for a container that has data.
// It lists named variables that the container lacks, which a script may set for a second runner.
func (c *Target) only() []string {
	read := maps.Clone(c.Named)
	for v := range c.Vars.Live() {
		read[v.Name] = true
		if c.endsAsData(v.Name) {
			delete(read, v.Name)
		}
	}
	return append([]string{}, slices.Sorted(maps.Keys(read))...)
}

// endsAsData reports whether the runner takes a variable for data by its name.
// An optional key may leave data in place, and a helper then tells the two apart, unless $(…) cannot name the variable.
func (c *Target) endsAsData(name string) bool {
	last := c.Vars.Get(name)
	return last.IsData || !c.Named[name] && last.UsesData && strings.Contains(name, ")")
}

// isOverriddenData reports whether an entry is data that only a helper can mark as such, because a later entry has its name.
func (c *Target) isOverriddenData(v *pod.Variable) bool { return v.IsData && !c.endsAsData(v.Name) }

// takenHelpers returns the names that no helper may have, because the kubelet would expand them in data.
func (c *Target) takenHelpers() contract.Taken {
	if !c.HasData() {
		return nil
	}
	taken := contract.Taken{}
	taken.Add(c.Argv()...)
	for _, v := range c.Env {
		taken.Add(v.Value)
	}
	for _, h := range c.Handlers() {
		taken.Add(h.Exec.Command...)
	}
	return taken
}

// trustedMounts returns [contract.Exec.Trusted] for a container that has no data.
func (c *Target) trustedMounts() (paths map[string]bool) {
	for _, mount := range c.VolumeMounts {
		if mount.MountPath == contract.TokenMountPath || IsBinMount(mount) || IsRunMount(mount, c.Name) {
			continue
		}
		if paths == nil {
			paths = map[string]bool{}
		}
		paths[MountPath(mount)] = c.written[mount.Name]
	}
	return paths
}

// trusted returns [contract.Exec.Trusted] for a container that has data.
func (c *Target) trusted() map[string]bool {
	paths := map[string]bool{}
	for _, mount := range c.VolumeMounts {
		downward, holdsObject := c.objectVolumes[mount.Name]
		mayBeDownward := len(downward) > 0 && mount.SubPathExpr != ""
		paths[MountPath(mount)] = holdsObject && !mayBeDownward && mount.MountPath != contract.TokenMountPath
		subPath := strings.TrimSuffix(path.Join("/", strings.TrimPrefix(mount.SubPath, "..data")), "/")
		for _, file := range downward {
			if below, within := strings.CutPrefix(file+"/", subPath+"/"); within {
				paths[path.Join(MountPath(mount), below)] = false
			}
		}
	}
	// An untrusted path has to be listed only if it is inside a trusted one.
	listed := maps.Clone(paths)
	maps.DeleteFunc(listed, func(file string, trusted bool) bool {
		outer, _, _ := Enclosing(paths, file)
		return !trusted && !outer
	})
	return listed
}

// pieceBytes estimates the entries that a helper needs for the template's uses, where some text is data.
func (c *Target) pieceBytes(template string) (size int) {
	const useBytes = 128 // its own entry, and one for the text after it
	for token := range contract.Tokens(template) {
		if token.IsUse && (mayBeVariable(token.Name()) || c.Vars.Used(token) != nil) {
			size += useBytes + len(token.Raw)
		}
	}
	return size
}

// dataBytes estimates what only and trusted add to the container.
func (c *Target) dataBytes() (size int) {
	for name := range c.Named {
		size += 3 * len(name) // percent-encoded
	}
	for v := range c.Vars.Live() {
		if c.HasData() && c.isOverriddenData(v) {
			size += 2*(ItemBytes+len(v.Name)) + len(v.Value)
		}
	}
	for _, mount := range c.VolumeMounts {
		size += 3 * len(mount.MountPath)
		for _, file := range c.objectVolumes[mount.Name] {
			size += 3 * (len(mount.MountPath) + len(file))
		}
	}
	return size
}

// Package wrap makes one container start the runner, and undoes that.
// Package inject decides which containers do, and package delivery gets the runner into the Pod.
package wrap

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
)

// A Target is a container as its author wrote it, with what wrapping has to know of it.
type Target struct {
	*pod.Container
	Scope
	// Vars is what the kubelet will make of its env.
	Vars pod.Environment
	// Copies are the mounts that it sees resolved, in the order of its VolumeMounts.
	Copies []Copy
	// HasPeers says that another container follows one of the same volumes.
	HasPeers bool
}

// NewTarget reads a container that is not wrapped, or one that Undo has returned.
// copied returns the volume of each mount that gets a copy, and nil for the others. It is nil itself if there are none.
func NewTarget(c *pod.Container, s Scope, copied func(corev1.VolumeMount) *Volume) Target {
	return Target{Container: c, Scope: s, Vars: c.Environment(s.Named), Copies: findCopies(c, copied)}
}

// WrappedEnv returns the env that wrapping gives the container: its own entries, and the helpers among them.
func (c *Target) WrappedEnv() []pod.EnvVar {
	return insertHelpers(c.Env, c.helpers(), func(h contract.Entry) pod.EnvVar { return pod.EnvVar{Name: h.Name, Value: h.Value} })
}

// Complete adds the flags that follow from the container to those that depend on the Pod.
func (c *Target) Complete(flags contract.Exec) contract.Exec {
	flags.Container, flags.Declared, flags.Copies = c.Name, c.declared(), c.copyFlags()
	if c.HasData() {
		flags.Only, flags.Trusted = c.only(), c.trusted()
	} else {
		flags.Trusted = c.trustedMounts()
	}
	flags.Keyed, flags.EnvFrom = c.keyed(), len(c.EnvFrom) > 0
	if c.TerminationMessagePath != contract.DefaultTerminationLog {
		flags.TerminationLog = contract.Escape(c.TerminationMessagePath)
	}
	return flags
}

// Apply wraps the container. edit is the draft of the container as the Pod has it, wrapped or not.
// The caller supplies the flags that depend on the Pod.
func (c *Target) Apply(edit *pod.ContainerDraft, flags contract.Exec, isEphemeral bool) {
	edit.Image = c.Image
	edit.Command, edit.Args = append(c.Complete(flags).Prefix(), c.Command...), c.Args
	edit.Env = withHelpers(edit.Env, c.helpers())
	edit.VolumeMounts = c.wrappedMounts(edit.VolumeMounts, isEphemeral)
	edit.EditHandlers(c.wrapHandler)
}

// Argv returns the container's command and args, for reading.
func (c *Target) Argv() []string { return append(slices.Clip(c.Command), c.Args...) }

// Location is the place of a diagnostic about the whole container.
func (c *Target) Location() diag.Location { return diag.Location{Container: c.Name} }

// Variable is the place of a diagnostic about one of its variables.
func (c *Target) Variable(name string) diag.Location {
	return diag.Location{Container: c.Name, Variable: name}
}

// Argument is the place of a diagnostic about an item of Argv.
func (c *Target) Argument(index int) diag.Location {
	l := diag.Argument(index)
	l.Container = c.Name
	return l
}

// ItemBytes is about what an entry in one of the Pod's lists takes.
const ItemBytes = 100

// Growth estimates the bytes that wrapping writes into the container, apart from a fixed amount.
// usesCmd says that its args are the image's CMD, which the Pod lacks.
func (c *Target) Growth(usesCmd bool) int {
	size := listBytes(c.Command) + c.helperBytes(c.HasData(), c.Command...) + c.helperBytes(c.HasData(), c.Args...) + c.dataBytes()
	if usesCmd {
		size += listBytes(c.Args)
	}
	for _, h := range c.Handlers() {
		size += listBytes(h.Exec.Command)
	}
	declares := c.declares()
	for i := range c.Vars.Variables {
		v := &c.Vars.Variables[i]
		size += c.helperBytes(v.IsData, v.Value)
		if v.MayKeepEarlier {
			size += ItemBytes
		}
		if declares {
			size += 2 * 3 * len(v.Name) // percent-encoded, and perhaps keyed too
		}
	}
	for _, copied := range c.Copies {
		mount := c.VolumeMounts[copied.Mount]
		items := 3 + len(copied.nestedDirectories) + len(copied.nestedFiles)
		size += items*(ItemBytes+len(c.Name)) + 3*len(mount.MountPath+mount.SubPath+mount.SubPathExpr)
	}
	return size
}

func listBytes(argv []string) (size int) {
	for _, arg := range argv {
		size += len(arg) + len(`"",`)
	}
	return size
}

func (c *Target) helperBytes(isData bool, templates ...string) (size int) {
	const markBytes = 30 // around each $(VAR)
	for _, template := range templates {
		if !hasUse(template) {
			continue
		}
		size += ItemBytes + len(template)
		if !isData {
			size += markBytes * strings.Count(template, "$(")
		}
		if c.HasData() {
			size += c.pieceBytes(template)
		}
	}
	return size
}

// References yields the place of each reference that is visible in the container, and of each volume that is said to have some.
// With each place, it yields whether that is a variable whose whole value is a bare reference.
func (c *Target) References() iter.Seq2[diag.Location, bool] {
	return func(yield func(diag.Location, bool) bool) {
		for v := range c.Vars.Live() {
			if (v.IsReference || v.HasInline) && !yield(c.Variable(v.Name), v.IsReference) {
				return
			}
		}
		for i, arg := range c.OwnArgv() {
			if pod.Inline(arg) != nil && !yield(c.Argument(i), false) {
				return
			}
		}
		for _, at := range slices.Concat(c.InlineInHandlers(), c.namedVolumes()) {
			if !yield(at, false) {
				return
			}
		}
	}
}

// HasReference reports whether References yields any.
func (c *Target) HasReference() bool {
	for range c.References() {
		return true
	}
	return false
}

func (c *Target) namedVolumes() (places []diag.Location) {
	for _, copied := range c.Copies {
		if copied.volume.isNamed {
			places = append(places, diag.Location{Container: c.Name, Part: fmt.Sprintf("volume %q", c.VolumeMounts[copied.Mount].Name)})
		}
	}
	return places
}

// Package wrap makes one container start the runner, and undoes that.
// Package inject decides which containers do, and package delivery gets the runner into the Pod.
package wrap

import (
	"slices"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
)

// A Container is a container as its author wrote it, with what wrapping has to know of it.
type Container struct {
	*pod.Container
	// Vars is what the kubelet will make of its env.
	Vars pod.Environment
	// Copies are its mounts of selected volumes.
	Copies []Copy
}

// New reads a container that is not wrapped, or one that Undo has returned. The volumes are those whose files have references.
func New(c *pod.Container, selected map[string]*Volume) Container {
	return Container{Container: c, Vars: c.Environment(nil), Copies: findCopies(c, selected)}
}

// Env returns the env that wrapping gives a container as its author wrote it: its own entries, and the helpers among them.
func Env(c *pod.Container) []pod.EnvVar {
	container := New(c, nil)
	return insertHelpers(c.Env, container.helpers(), func(h contract.Entry) pod.EnvVar {
		return pod.EnvVar{Name: h.Name, Value: h.Value}
	})
}

// Declared returns the names in the flag --declared that wrapping gives a container as its author wrote it, or nil for no flag.
func Declared(c *pod.Container) []string {
	container := New(c, nil)
	return container.declared()
}

// Apply wraps the container. edit is the draft of the container as the Pod has it, wrapped or not.
// The caller supplies the flags that depend on the Pod, and Apply adds those that follow from the container.
func (c *Container) Apply(edit *pod.ContainerDraft, flags contract.Exec) {
	c.apply(edit, flags, runMount(c.Name))
}

// ApplyEphemeral is Apply for an ephemeral container. It gets no directory of its own, because it may not use subPath.
func (c *Container) ApplyEphemeral(edit *pod.ContainerDraft, flags contract.Exec) {
	c.apply(edit, flags)
}

func (c *Container) apply(edit *pod.ContainerDraft, flags contract.Exec, mounts ...pod.MountItem) {
	flags.Container, flags.Declared, flags.Copies = c.Name, c.declared(), c.copyFlags()
	if c.TerminationMessagePath != contract.DefaultTerminationLog {
		flags.TerminationLog = contract.Escape(c.TerminationMessagePath)
	}
	edit.Image = c.Image
	edit.Command, edit.Args = append(flags.Prefix(), c.Command...), c.Args
	edit.Env = withHelpers(edit.Env, c.helpers())
	edit.VolumeMounts = c.wrappedMounts(edit.VolumeMounts, mounts)
	edit.EditHandlers(c.wrapHandler)
}

// Argv returns the container's command and args.
func (c *Container) Argv() []string { return slices.Concat(c.Command, c.Args) }

// Location is the place of a diagnostic about the whole container.
func (c *Container) Location() diag.Location { return diag.Location{Container: c.Name} }

// Variable is the place of a diagnostic about one of its variables.
func (c *Container) Variable(name string) diag.Location {
	return diag.Location{Container: c.Name, Variable: name}
}

// Argument is the place of a diagnostic about an item of Argv.
func (c *Container) Argument(index int) diag.Location {
	l := diag.Argument(index)
	l.Container = c.Name
	return l
}

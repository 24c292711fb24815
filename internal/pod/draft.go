package pod

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A Draft is a set of changes to a Pod. It exposes only what can be changed, and
// Patch expresses every change made through it. The Pod itself is never modified.
//
// Its lists are ordinary slices: edit, insert, delete, reorder or repeat their items.
// An item that came from the Pod keeps the fields that the draft does not show.
type Draft struct {
	InitContainers []InitItem

	pod                 *Pod
	labels, annotations map[string]string
	volumes             []NewVolume
	containers          map[*Container]*ContainerDraft
}

// A ContainerDraft is the editable part of one of the Pod's containers.
type ContainerDraft struct {
	Image         string
	Command, Args []string
	Env           []EnvItem
	VolumeMounts  []MountItem
	// Resources, unless it is nil, replaces the container's.
	Resources json.RawMessage
	// SeccompProfile, unless it is nil, is set in the container's securityContext, which must exist.
	SeccompProfile *corev1.SeccompProfile

	exec map[HandlerKind][]string // a kind that has no command here is removed, if the Pod has one
}

// An origin is the place that a list item has in the Pod, counted from 1. A new item's is 0.
type origin int

func (o origin) place() int { return int(o) }

// An EnvItem is an env entry.
type EnvItem struct {
	Name   string `json:"name,omitempty"`
	Value  string `json:"value,omitempty"`
	origin `json:"-"`
}

// A MountItem is a volume mount.
type MountItem struct {
	Name        string `json:"name,omitempty"`
	MountPath   string `json:"mountPath,omitempty"`
	SubPath     string `json:"subPath,omitempty"`
	SubPathExpr string `json:"subPathExpr,omitempty"`
	ReadOnly    bool   `json:"readOnly,omitempty"`
	origin      `json:"-"`
}

// An InitItem is one of the Pod's init containers, or a new one from NewInit. Edit changes the former.
type InitItem struct {
	existing *Container
	added    *NewContainer
	origin
}

// NewInit returns an item that adds an init container.
func NewInit(c *NewContainer) InitItem { return InitItem{added: c} }

// Container returns the Pod's container that the item stands for, or nil for a new one.
func (item InitItem) Container() *Container { return item.existing }

// Draft starts a change to p.
func (p *Pod) Draft() *Draft {
	d := &Draft{pod: p, containers: map[*Container]*ContainerDraft{}}
	for i, c := range p.Spec.InitContainers {
		d.InitContainers = append(d.InitContainers, InitItem{existing: c, origin: origin(i + 1)})
	}
	return d
}

// Annotate sets an annotation, or removes it if value is empty.
func (d *Draft) Annotate(key, value string) {
	setEntry(&d.annotations, d.pod.Annotations(), key, value)
}

// Label is Annotate for a label.
func (d *Draft) Label(key, value string) { setEntry(&d.labels, d.pod.Labels(), key, value) }

func setEntry(changes *map[string]string, current map[string]string, key, value string) {
	switch {
	case current[key] == value:
		delete(*changes, key)
	case *changes == nil:
		*changes = map[string]string{key: value}
	default:
		(*changes)[key] = value
	}
}

// SetVolume replaces the Pod's volume of each name, or adds it after the others.
func (d *Draft) SetVolume(volumes ...NewVolume) { d.volumes = append(d.volumes, volumes...) }

// Edit returns the draft of c, which must point at one of the Pod's containers.
func (d *Draft) Edit(c *Container) *ContainerDraft {
	if d.containers[c] == nil {
		d.containers[c] = newContainerDraft(c)
	}
	return d.containers[c]
}

func newContainerDraft(c *Container) *ContainerDraft {
	d := &ContainerDraft{
		Image: c.Image, Command: slices.Clone(c.Command), Args: slices.Clone(c.Args),
		Env: make([]EnvItem, len(c.Env)), VolumeMounts: make([]MountItem, len(c.VolumeMounts)),
	}
	for i := range c.Env {
		d.Env[i] = c.envItem(i)
	}
	for i := range c.VolumeMounts {
		d.VolumeMounts[i] = c.mountItem(i)
	}
	for kind, h := range c.Handlers() {
		if len(h.Exec.Command) > 0 {
			d.SetHandler(kind, slices.Clone(h.Exec.Command))
		}
	}
	return d
}

// EditHandlers replaces the command of each exec probe and hook with what edit returns for it. An empty result removes the handler.
func (d *ContainerDraft) EditHandlers(edit func(kind HandlerKind, command []string) []string) {
	for kind, command := range d.exec {
		d.exec[kind] = edit(kind, command)
	}
}

// Handler returns the command of an exec probe or hook, or nil.
func (d *ContainerDraft) Handler(kind HandlerKind) []string { return d.exec[kind] }

// SetHandler sets the command of an exec probe or hook. If the container has no handler of that kind, it gets a [newHandler].
func (d *ContainerDraft) SetHandler(kind HandlerKind, command []string) {
	if d.exec == nil {
		d.exec = map[HandlerKind][]string{}
	}
	d.exec[kind] = command
}

func (c *Container) envItem(i int) EnvItem {
	return EnvItem{c.Env[i].Name, c.Env[i].Value, origin(i + 1)}
}

func (c *Container) mountItem(i int) MountItem {
	m := &c.VolumeMounts[i]
	return MountItem{m.Name, m.MountPath, m.SubPath, m.SubPathExpr, m.ReadOnly, origin(i + 1)}
}

// These are corev1's types, with only the fields that Keyferry writes. The whole ones lead to
// dozens of others, and the encoder would prepare for them all before the first reply.

// A NewContainer is an init container to add.
type NewContainer struct {
	Name                     string                          `json:"name"`
	Image                    string                          `json:"image,omitempty"`
	Command                  []string                        `json:"command,omitempty"`
	Args                     []string                        `json:"args,omitempty"`
	Resources                json.RawMessage                 `json:"resources,omitempty"`
	VolumeMounts             []MountItem                     `json:"volumeMounts,omitempty"`
	TerminationMessagePolicy corev1.TerminationMessagePolicy `json:"terminationMessagePolicy,omitempty"`
	ImagePullPolicy          corev1.PullPolicy               `json:"imagePullPolicy,omitempty"`
	SecurityContext          *SecurityContext                `json:"securityContext,omitempty"`
}

// A SecurityContext is a NewContainer's.
type SecurityContext struct {
	Capabilities             *corev1.Capabilities   `json:"capabilities,omitempty"`
	RunAsUser                *int64                 `json:"runAsUser,omitempty"`
	RunAsGroup               *int64                 `json:"runAsGroup,omitempty"`
	RunAsNonRoot             *bool                  `json:"runAsNonRoot,omitempty"`
	ReadOnlyRootFilesystem   *bool                  `json:"readOnlyRootFilesystem,omitempty"`
	AllowPrivilegeEscalation *bool                  `json:"allowPrivilegeEscalation,omitempty"`
	SeccompProfile           *corev1.SeccompProfile `json:"seccompProfile,omitempty"`
}

// A NewVolume is a volume to add. It has one source.
type NewVolume struct {
	Name      string                    `json:"name"`
	EmptyDir  *EmptyDir                 `json:"emptyDir,omitempty"`
	Projected *ProjectedSecrets         `json:"projected,omitempty"`
	Image     *corev1.ImageVolumeSource `json:"image,omitempty"`
}

// ProjectedSecrets is a projected volume whose sources are all Secrets.
type ProjectedSecrets struct {
	Sources []SecretSource `json:"sources"`
}

// A SecretSource is one Secret in a projected volume.
type SecretSource struct {
	Secret corev1.SecretProjection `json:"secret"`
}

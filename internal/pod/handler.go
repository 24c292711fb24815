package pod

import (
	"iter"
	"math"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A Lifecycle is a container's hooks and its stop signal.
type Lifecycle struct {
	PostStart  *Handler `json:"postStart"`
	PreStop    *Handler `json:"preStop"`
	StopSignal string   `json:"stopSignal"`
}

// A Handler is a probe or a hook. Its command is empty unless it is of the exec kind.
type Handler struct {
	Exec    corev1.ExecAction `json:"exec"`
	HTTPGet struct {
		Path    string              `json:"path"`
		Headers []corev1.HTTPHeader `json:"httpHeaders"`
	} `json:"httpGet"`
}

// Command returns the command of an exec handler. A nil Handler has none.
func (h *Handler) Command() []string {
	if h == nil {
		return nil
	}
	return h.Exec.Command
}

// Texts returns what an author can write in the handler: its command, or its path and headers.
func (h *Handler) Texts() []string {
	texts := slices.Clip(h.Exec.Command)
	if h.HTTPGet.Path != "" {
		texts = append(texts, h.HTTPGet.Path)
	}
	for _, header := range h.HTTPGet.Headers {
		texts = append(texts, header.Value)
	}
	return texts
}

// A HandlerKind is a probe or a hook. Its value is its JSON pointer within a container.
type HandlerKind string

// The probes and hooks of a container.
const (
	StartupProbe   HandlerKind = "/startupProbe"
	LivenessProbe  HandlerKind = "/livenessProbe"
	ReadinessProbe HandlerKind = "/readinessProbe"
	PostStart      HandlerKind = "/lifecycle/postStart"
	PreStop        HandlerKind = "/lifecycle/preStop"
)

var handlerKinds = [...]HandlerKind{StartupProbe, LivenessProbe, ReadinessProbe, PostStart, PreStop}

// Name returns the field's name, such as postStart.
func (k HandlerKind) Name() string { return path.Base(string(k)) }

// IsProbe tells a probe from a hook. The kubelet expands $(VAR) only in probes.
func (k HandlerKind) IsProbe() bool { return k != PostStart && k != PreStop }

// field returns where the container keeps a handler, or nil for a hook of a container that has no lifecycle.
func (c *Container) field(kind HandlerKind) **Handler {
	switch {
	case kind == StartupProbe:
		return &c.StartupProbe
	case kind == LivenessProbe:
		return &c.LivenessProbe
	case kind == ReadinessProbe:
		return &c.ReadinessProbe
	case c.Lifecycle == nil:
		return nil
	case kind == PostStart:
		return &c.Lifecycle.PostStart
	default:
		return &c.Lifecycle.PreStop
	}
}

// Handler returns one of the container's probes or hooks, or nil.
func (c *Container) Handler(kind HandlerKind) *Handler {
	if field := c.field(kind); field != nil {
		return *field
	}
	return nil
}

// Handlers yields the probes and hooks that the container has.
func (c *Container) Handlers() iter.Seq2[HandlerKind, *Handler] {
	return func(yield func(HandlerKind, *Handler) bool) {
		for _, kind := range handlerKinds {
			if h := c.Handler(kind); h != nil && !yield(kind, h) {
				return
			}
		}
	}
}

// CloneHandlers gives a copy of a container handlers of its own, which can then be changed.
func (c *Container) CloneHandlers() {
	if c.Lifecycle != nil {
		c.Lifecycle = new(*c.Lifecycle)
	}
	for kind, h := range c.Handlers() {
		*c.field(kind) = new(*h)
	}
}

// ProbeArguments returns the items of all of the container's exec probes.
func (c *Container) ProbeArguments() []string {
	return slices.Concat(c.StartupProbe.Command(), c.LivenessProbe.Command(), c.ReadinessProbe.Command())
}

// StopSignal returns lifecycle.stopSignal, or "".
func (c *Container) StopSignal() string {
	if c.Lifecycle == nil {
		return ""
	}
	return c.Lifecycle.StopSignal
}

// A newHandler is an exec probe or hook to add. Such a probe waits for its container, so no number of failures may kill that.
type newHandler struct {
	Exec             corev1.ExecAction `json:"exec"`
	PeriodSeconds    int32             `json:"periodSeconds,omitempty"`
	TimeoutSeconds   int32             `json:"timeoutSeconds,omitempty"`
	FailureThreshold int32             `json:"failureThreshold,omitempty"`
}

func newHandlerOf(kind HandlerKind, command []string) *newHandler {
	h := &newHandler{Exec: corev1.ExecAction{Command: command}}
	if kind.IsProbe() {
		h.TimeoutSeconds, h.FailureThreshold = 60, math.MaxInt32
	}
	if kind == StartupProbe { // it runs only until it has passed
		h.PeriodSeconds = 1
	}
	return h
}

package inject

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject/delivery"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
)

// choose makes the first decision on a container, from the Pod alone.
func (s *settings) choose(inPod *pod.Container) *Container {
	if delivery.IsOurs(inPod) {
		return s.unread(inPod).decided(Leave, OurOwn)
	}
	if s.mirrorPod {
		return s.unread(inPod).decided(Leave, MirrorPod)
	}
	if wrap.IsWrapped(inPod) {
		return s.chooseWrapped(inPod)
	}
	return s.chooseUnwrapped(inPod)
}

// chooseWrapped wraps a container again if it can, to pick up what other webhooks have added.
func (s *settings) chooseWrapped(inPod *pod.Container) *Container {
	c := s.unread(inPod)
	flags := wrap.Flags(inPod)
	c.fromImage, c.debug = flags.FromImage, flags.Debug
	if s.skip.has(inPod.Name) {
		return c.decided(Leave, Skipped)
	}
	if !wrap.CanUndo(inPod) {
		return c.decided(Keep, AlreadyWrapped)
	}
	if s.afresh {
		return s.chooseAfresh(c)
	}
	s.read(c, wrap.Undo(inPod))
	s.wrapIfPossible(c, AlreadyWrapped)
	command, annotated := s.commands[c.Name]
	if c.Decision == Wrap && len(c.Command) == 0 && c.fromImage && annotated {
		c.fromImage = false
		c.setCommand(command, c.Args)
	}
	return c
}

// chooseAfresh decides on a wrapped container as on the one that its author wrote.
func (s *settings) chooseAfresh(c *Container) *Container {
	c.decided(Wrap, s.selects(c))
	switch {
	case c.Reason == NotSelected:
		c.leave("")
	case c.Reason == Precaution && c.fromImage:
		c.leave(noEntrypoint)
	}
	return c
}

func (s *settings) chooseUnwrapped(inPod *pod.Container) *Container {
	c := s.unread(inPod)
	// Where keyferry/env names variables, an outsider could write "berglas exec" in the args to keep them from being resolved.
	// So without a command, setCommand decides once the program is known.
	mayJudge := len(inPod.Command) > 0 || len(s.scope.Named) == 0
	if mayJudge && runsBerglas(inPod) {
		if s.skip.has(inPod.Name) {
			return c.decided(Leave, RunsBerglas)
		}
		s.read(c, inPod)
		return c.decided(Refuse, RunsBerglas)
	}
	if s.skip.has(inPod.Name) {
		return c.decided(Leave, Skipped)
	}
	reason := s.selects(c)
	if reason == NotSelected {
		return c.decided(Leave, NotSelected)
	}
	s.wrapIfPossible(c, reason)
	if c.Decision != Wrap || len(c.Command) > 0 {
		return c
	}
	if command, annotated := s.commands[c.Name]; annotated {
		c.setCommand(command, c.Args)
	} else {
		c.needsLookup = true
	}
	return c
}

// selects returns the strongest reason to wrap a container that is not wrapped, or NotSelected.
// It calls read unless the container is plain.
func (s *settings) selects(c *Container) Reason {
	authored, isRequested := c.inPod, s.requests(c.inPod)
	if wrap.HasMounts(c.inPod) { // a copy from kubectl debug --copy-to has our mounts and helpers, and a new command
		authored, isRequested = wrap.Undo(c.inPod), isRequested || !s.afresh
		c.debug = c.Stdin
	}
	mountsObject := slices.ContainsFunc(authored.VolumeMounts, func(m corev1.VolumeMount) bool { return s.files.volumeOf(m) != nil })
	if !isRequested && !mountsObject && s.isPlain(authored) {
		return NotSelected
	}
	s.read(c, authored)
	isSelected := func(copied wrap.Copy) bool { return s.files.volumes[c.VolumeMounts[copied.Mount].Name].isSelected }
	switch {
	case c.HasReference():
		return HasReference
	case isRequested, slices.ContainsFunc(c.Copies, isSelected), s.readsAnnotatedReference(c), s.readsMountedFile(c):
		return Requested
	case len(c.Copies) > 0:
		return Precaution
	}
	return NotSelected
}

// requests reports whether the Pod's settings select a container by its name, or for its variables.
func (s *settings) requests(c *pod.Container) bool {
	if s.wrap.has(c.Name) || s.scope.Named != nil && slices.ContainsFunc(c.Env, s.isNamedValueFrom) {
		return true
	}
	return s.auto && !s.options.skipsInAuto(c.Name) && (len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, s.hasHiddenValue))
}

// read works out the variables and the copies of a container as its author wrote it.
func (s *settings) read(c *Container, authored *pod.Container) {
	c.Target = wrap.NewTarget(authored, s.scope, s.copiesOf(c.inPod, authored, nil))
	if s.noSubPaths {
		c.uncopied, c.Copies = c.Copies, nil
	}
}

func (s *settings) wrapIfPossible(c *Container, reason Reason) {
	switch {
	case s.windows:
		c.decided(Refuse, WindowsPod)
	case s.lacksRunner:
		c.decided(Refuse, NoRunnerVolume)
	default:
		c.decided(Wrap, reason)
	}
}

func (c *Container) decided(decision Decision, reason Reason) *Container {
	c.Decision, c.Reason = decision, reason
	return c
}

// setCommand gives the container the command that it would have run, which may turn out to be berglas.
func (c *Container) setCommand(command, args []string) {
	c.Container = new(*c.Container)
	c.Command, c.Args = command, args
	if runsBerglas(c.Container) {
		c.decided(Refuse, RunsBerglas)
	}
}

// isNamedValueFrom reports whether keyferry/env names an entry whose value the webhook cannot read.
func (s *settings) isNamedValueFrom(v pod.EnvVar) bool {
	return v.ValueFrom != nil && s.scope.Named[v.Name] && !s.scope.Named.IsData(&v)
}

// hasHiddenValue reports whether an entry may take a reference from a place that the webhook cannot read.
func (s *settings) hasHiddenValue(v pod.EnvVar) bool {
	isHidden := v.IsFromKey() || v.ValueFrom != nil && v.ValueFrom.FileKeyRef != nil
	return isHidden && !s.scope.Named.IsData(&v)
}

// readsMountedFile reports whether auto selects a container because a *_FILE variable names a file of a Secret or a ConfigMap.
// The runner follows such a variable even into a volume that is not copied.
func (s *settings) readsMountedFile(c *Container) bool {
	if !s.auto || s.options.skipsInAuto(c.Name) {
		return false
	}
	var mounted map[string]bool
	for v := range c.Vars.Live() {
		if !strings.HasSuffix(v.Name, contract.FileSuffix) || contract.IsEngineVariable(v.Name) || !path.IsAbs(v.Text) {
			continue
		}
		if mounted == nil {
			mounted = map[string]bool{}
			for _, mount := range c.VolumeMounts {
				mounted[wrap.MountPath(mount)] = s.files.volumeOf(mount) != nil
			}
		}
		if isObjects, _, _ := wrap.Enclosing(mounted, path.Clean(v.Text)+"/"); isObjects {
			return true
		}
	}
	return false
}

// isPlain reports whether no text of the container has a scheme, or a $(VAR) that could make one. It saves most containers a full read.
func (s *settings) isPlain(c *pod.Container) bool {
	suspect := func(text string) bool { return strings.Contains(text, "$(") || reference.IsMentioned(text) }
	for _, h := range c.Handlers() {
		if slices.ContainsFunc(h.Texts(), reference.HasInline) {
			return false
		}
	}
	suspectEntry := func(v pod.EnvVar) bool { return suspect(v.Value) || s.pod.AnnotationOf(&v) != "" }
	return !slices.ContainsFunc(c.Env, suspectEntry) && !slices.ContainsFunc(c.Command, suspect) && !slices.ContainsFunc(c.Args, suspect)
}

// runsBerglas reports whether the container starts with "berglas exec".
func runsBerglas(c *pod.Container) bool {
	argv := c.Command
	if len(argv) == 0 {
		argv = c.Args
	}
	if len(argv) == 0 || path.Base(argv[0]) != "berglas" {
		return false
	}
	argv = slices.Concat(c.Command, c.Args)
	if end := slices.Index(argv, "--"); end >= 0 {
		argv = argv[:end]
	}
	return slices.Contains(argv, "exec") // berglas's own flags may come first
}

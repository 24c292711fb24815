package inject

import (
	"path"
	"slices"
	"strings"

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
	s.read(c, wrap.Undo(inPod))
	s.wrapIfPossible(c, AlreadyWrapped)
	command, annotated := s.commands[c.Name]
	if c.Decision == Wrap && len(c.Command) == 0 && c.fromImage && annotated {
		c.fromImage = false
		c.setCommand(command, c.Args)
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
	authored, reason := c.inPod, s.requests(c.inPod)
	if wrap.HasMounts(c.inPod) { // a copy from kubectl debug --copy-to has our mounts and helpers, and a new command
		authored, reason = wrap.Undo(c.inPod), Requested
		c.debug = c.Stdin
	}
	if reason == NotSelected && len(s.scope.Selected)+len(s.scope.Inspected) == 0 && s.isPlain(authored) {
		return NotSelected
	}
	s.read(c, authored)
	switch {
	case c.HasReference():
		return HasReference
	case len(c.Copies) > 0, reason == Requested, reason == Precaution && c.pointsInto(s.dataVolumes), s.readsAnnotatedReference(c):
		return Requested
	case len(c.Inspections) > 0 && !s.options.skipsInAuto(c.Name):
		return Precaution
	case c.HasData():
		return NotSelected // in a Pod with data, the runner follows a *_FILE variable only into a Secret or a ConfigMap
	}
	return reason
}

// requests returns why the Pod's settings select a container for its variables: Requested, Precaution or NotSelected.
func (s *settings) requests(c *pod.Container) Reason {
	if s.wrapAll || s.wrap[c.Name] || s.scope.Named != nil && slices.ContainsFunc(c.Env, s.isNamedValueFrom) {
		return Requested
	}
	if !s.auto || s.options.skipsInAuto(c.Name) {
		return NotSelected
	}
	if len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, s.hasHiddenValue) {
		return Requested
	}
	if slices.ContainsFunc(c.Env, isFileVariable) {
		return Precaution
	}
	return NotSelected
}

// isOnlyInspected reports whether the runner has nothing to resolve in the container. Such a container gets no refresh.
func (s *settings) isOnlyInspected(c *Container) bool {
	if len(c.Inspections) == 0 || len(c.Copies) > 0 || c.Reason != Precaution && c.Reason != AlreadyWrapped {
		return false
	}
	hasReference := c.HasReference() || s.readsAnnotatedReference(c)
	return !hasReference && s.requests(c.Container) == NotSelected && wrap.Flags(c.inPod).Refresh == 0
}

// read works out the variables and the copies of a container as its author wrote it.
func (s *settings) read(c *Container, authored *pod.Container) {
	c.Target = wrap.NewTarget(authored, s.scope)
	if s.noSubPaths {
		c.uncopied, c.Copies, c.Inspections = c.Copies, nil, nil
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

func isFileVariable(v pod.EnvVar) bool {
	return strings.HasSuffix(v.Name, contract.FileSuffix) && !contract.IsEngineVariable(v.Name)
}

// pointsInto reports whether a *_FILE variable may name a file in one of the volumes.
func (c *Container) pointsInto(volumes nameSet) bool {
	mounted := map[string]bool{}
	for _, mount := range c.VolumeMounts {
		if volumes[mount.Name] && mount.MountPath != wrap.TokenMountPath { // nearly every container mounts the token
			mounted[wrap.MountPath(mount)] = true
		}
	}
	for v := range c.Vars.Live() {
		if len(mounted) == 0 || !isFileVariable(*v.EnvVar) {
			continue
		}
		file := path.Clean(v.Text)
		if !v.Complete || !path.IsAbs(file) || mounted[file] {
			return true
		}
		if _, _, inside := wrap.Enclosing(mounted, file); inside {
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

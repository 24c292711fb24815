package inject

import (
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/delivery"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
)

// These rules are about references that would not be resolved.

// invalidReferences reports the references that the runner would refuse.
func invalidReferences(_ *pod.Pod, c *Container) (problems diag.List) {
	if c.isOpaque() {
		return nil
	}
	for v := range c.Vars.Live() {
		at := c.Variable(v.Name)
		switch {
		case v.IsReference && v.UsesSecret:
			problems = problems.With(diag.Errorf(diag.ReferenceFromSecret, "a reference cannot be built from a secret").
				WithFix("write out the part that comes from $(…)").At(at))
		case v.IsReference && v.UsesData:
			problems = problems.With(diag.Errorf(diag.ReferenceFromData, "a reference cannot be built from a variable that is data").
				WithFix("if no outsider can set that variable, add it to %s", contract.EnvAnnotation).At(at))
		case v.Malformed != nil:
			problems = problems.With(diag.Malformed(v.Malformed).At(at))
		case v.HasInline:
			problems = problems.With(firstMalformed(pod.Inline(v.Value), at)...)
		}
	}
	for i, arg := range c.OwnArgv() {
		if matches := pod.Inline(arg); matches != nil {
			problems = problems.With(firstMalformed(reference.WithoutFields(matches), c.Argument(i))...)
		}
	}
	return problems
}

func firstMalformed(matches []reference.Match, at diag.Location) diag.List {
	if i := slices.IndexFunc(matches, func(m reference.Match) bool { return m.Err != nil }); i >= 0 {
		return diag.List{diag.Malformed(matches[i].Err).At(at)}
	}
	return nil
}

// embeddedReferences denies a bare reference inside the Pod's own longer text. It only warns where that text was accepted before:
// in what a controller makes from a stored workload, and in a Pod that is wrapped already.
func embeddedReferences(a *Analysis) (problems diag.List) {
	wasAccepted := a.request.FromStored || a.request.Pod.Metadata.HasController() || delivery.HasRunner(a.request.Pod)
	for _, c := range a.Containers {
		if c.isOpaque() || c.Decision == Leave && c.Reason != NotSelected {
			continue
		}
		for d := range a.settings.strays(c) {
			if wasAccepted || c.Reason == RunsBerglas {
				d.Severity = diag.Warning
			}
			problems = problems.With(d)
		}
	}
	for _, d := range a.settings.inDownwardVolumes() {
		if wasAccepted {
			d.Severity = diag.Warning
		}
		problems = problems.With(d)
	}
	return problems
}

// inDownwardVolumes finds the annotations that a volume would put into a file as they are.
// They are resolved only in a projected volume that keyferry/files selects.
func (s *settings) inDownwardVolumes() (problems diag.List) {
	if s.isEarlier || s.pipeline || s.scope.Named != nil || s.skip[contract.All] {
		return nil
	}
	isRead := map[string]bool{}
	for _, v := range s.pod.Spec.Volumes {
		if known := s.files.volumes[v.Name]; known != nil && known.isSelected || s.files.leftAlone.has(v.Name) {
			continue
		}
		for _, field := range v.AnnotationFields() {
			if !isRead[field] && reference.AllBare.Find(s.pod.AnnotationAt(field)) != nil {
				problems = problems.With(diag.Errorf(diag.FileNotResolved,
					"volume %.63q would put an annotation's reference into a file as text", v.Name).
					WithFix("make it a projected volume and name it in the annotation %[1]s, "+
						`or if the app reads references itself, annotate the Pod with %[1]s: "-%.63[2]s"`,
						contract.FilesAnnotation, v.Name))
			}
			isRead[field] = true
		}
	}
	return problems
}

// strays yields a diagnostic for the first bare reference inside each variable, argument, probe and hook.
func (s *settings) strays(c *Container) iter.Seq[diag.Diagnostic] {
	scope := reference.InURLs
	if s.isEarlier { // its runner resolves no bare reference inside a URL
		scope = reference.NoBare
	}
	return func(yield func(diag.Diagnostic) bool) {
		for v := range c.Vars.Live() {
			if v.IsReference || v.IsData {
				continue
			}
			found := s.annotationOf(v.EnvVar).strays
			if found == nil {
				found = scope.Strays(v.Value)
			}
			if found != nil && !yield(diag.Embedded(found[0]).At(c.Variable(v.Name))) {
				return
			}
		}
		for at := range c.StraysInHandlers() {
			if !yield(diag.InHandler().At(at)) {
				return
			}
		}
		if c.HasData() || isBerglasImage(c.Image) && len(c.inPod.Command) == 0 {
			return
		}
		argv := c.ownWords()
		for i, arg := range argv[:reference.BeforeBerglas(argv)] {
			if found := scope.Strays(arg); found != nil && !yield(diag.Embedded(found[0]).At(c.Argument(i))) {
				return
			}
		}
	}
}

// ownWords returns Argv with the image's own words blank, since the author cannot change those.
func (c *Container) ownWords() []string {
	argv := c.Argv()
	if c.lookup != nil {
		argv = slices.Concat(make([]string, len(argv)-len(c.ownArgs)), c.ownArgs)
	}
	return argv
}

func isBerglasImage(image string) bool {
	name, _, _ := strings.Cut(path.Base(image), ":")
	return strings.TrimSuffix(name, "@sha256") == "berglas"
}

// referencesInRefused denies each reference in a container that cannot be wrapped. A container with no visible reference runs
// as it is, except in a frozen Pod. There it was selected for references that we cannot see, and would get their text.
func referencesInRefused(_ *pod.Pod, c *Container) diag.List {
	switch c.Reason {
	case RunsBerglas:
		return c.atEachReference(diag.RunsBerglas())
	case FrozenPod:
		return diag.List{diag.Errorf(diag.PodUnsupported,
			"it needs wrapping that it lacks, and another release has wrapped this Pod in a format that this one does not write").
			WithFix("replace the Pod, from the unwrapped manifest or from what this release's keyferry inject makes of that").
			At(c.Location())}
	case WindowsPod:
		return c.atEachReference(diag.Errorf(diag.PodUnsupported,
			"this is a Windows Pod or image, and Keyferry's runner is for Linux only").
			WithFix("use a secretKeyRef, or list the container in the %s annotation if the app reads the reference itself",
				contract.SkipAnnotation))
	default:
		return c.atEachReference(diag.Errorf(diag.RunnerMissing,
			"this Pod was created without Keyferry's runner, and a running Pod cannot get the volume that holds it").
			WithFix("debug a copy with kubectl debug --copy-to, or use a secretKeyRef"))
	}
}

// unwrappedReferences denies each reference in a container that has come through admission without the runner.
func unwrappedReferences(p *pod.Pod, c *Container) diag.List {
	if c.Reason != HasReference {
		return nil
	}
	if wrap.StartsRunner(c.inPod) && p.Volume(contract.BinVolume) == nil {
		return nil // it was wrapped, and droppedImageVolume says what happened since
	}
	return c.atEachReference(diag.Errorf(diag.NotWrapped,
		"it has a reference but was not wrapped, so the app would get the reference's text").
		WithFix("if a later webhook adds it, put the annotation %s: %s on the Pod so that Keyferry is called again; "+
			"otherwise run keyferry doctor", contract.WrapKey, contract.Auto))
}

func (c *Container) atEachReference(d diag.Diagnostic) (problems diag.List) {
	for at, isBare := range c.References() {
		if !isBare || c.Reason != RunsBerglas { // berglas resolves the bare ones
			problems = problems.With(d.At(at))
		}
	}
	return problems
}

// secretsInSubPaths refuses a secret in a subPathExpr, which the kubelet expands before the runner starts.
func secretsInSubPaths(_ *pod.Pod, c *Container) (problems diag.List) {
	reported := map[*pod.Variable]bool{}
	for _, mount := range c.VolumeMounts {
		for _, v := range c.Vars.UsedIn(mount.SubPathExpr) {
			if v.HoldsSecret() && !reported[v] {
				reported[v] = true
				problems = problems.With(diag.Errorf(diag.SecretInSubPath,
					"the subPathExpr of volume %.63q uses it, and the kubelet makes that path before any secret is read", mount.Name).
					WithFix("use a secretKeyRef").At(c.Variable(v.Name)))
			}
		}
	}
	return problems
}

// emptyUsesInProbes warns of each $(VAR) that wrapping removes from a probe.
func emptyUsesInProbes(_ *pod.Pod, c *Container) (problems diag.List) {
	for _, v := range c.Vars.UsedIn(c.ProbeArguments()...) {
		if c.IsEmptyInProbes(v) {
			problems = problems.With(diag.Warningf(diag.SecretInProbe, "$(%s) in a probe is empty, as it is with a secretKeyRef", v.Name).
				WithFix(`to pass the secret, use sh -c with "$%s"`, v.Name).At(c.Location()))
		}
	}
	return problems
}

// inlineInHandlers denies $(REFERENCE) in a probe or a hook, which gets the app's variables and never reads a secret itself.
func inlineInHandlers(_ *pod.Pod, c *Container) (problems diag.List) {
	for _, at := range c.InlineInHandlers() {
		d := diag.Errorf(diag.ReferenceInProbe, "$(sm://…) is not resolved in a probe or a hook, nor is a $(VAR) that has it")
		problems = problems.With(d.WithFix(diag.HandlerFix).At(at))
	}
	return problems
}

func ambiguousSubPaths(_ *pod.Pod, c *Container) (problems diag.List) {
	for _, copied := range c.Copies {
		if mount := c.VolumeMounts[copied.Mount]; mount.SubPathExpr != "" && copied.HasDirectories() {
			problems = problems.With(diag.Errorf(diag.VolumeUnsupported,
				"its subPathExpr in volume %.63q may be a file or a directory, and Keyferry has to know which", mount.Name).
				WithFix("use subPath, or mount the whole volume").At(c.Location()))
		}
	}
	return problems
}

// uncopiedMounts warns of an ephemeral container's mounts of selected volumes. A copy needs a subPath, which Kubernetes forbids there.
func uncopiedMounts(_ *pod.Pod, c *Container) (problems diag.List) {
	for _, copied := range c.uncopied {
		volume := c.VolumeMounts[copied.Mount].Name
		d := diag.Warningf(diag.FileNotResolved, "an ephemeral container sees the references in volume %.63q as text", volume)
		problems = problems.With(d.WithFix("use kubectl exec, or kubectl debug --copy-to").At(c.Location()))
	}
	return problems
}

var errUnnamed = diag.Errorf(diag.ReferenceNotNamed,
	"it has a reference, and in a pipeline's Pod that may be an outsider's text, such as a commit message").
	WithFix(`annotate the Pod with %s: "NAME,NAME", listing only the variables in which you wrote a reference, or "" for none; `+
		"an argument gets a secret from such a variable, as $(NAME)", contract.EnvAnnotation)

// unnamedReferences denies a well-formed reference in a pipeline's Pod that does not say which of its variables may have one.
// Resolving it could leak a secret, and leaving it could start the app with its text. The message names no variable,
// since an outsider may have chosen that name.
func unnamedReferences(a *Analysis) (problems diag.List) {
	if !a.settings.unannotatedPipeline {
		return nil
	}
	for _, c := range a.Containers {
		isOurs := c.Decision == Wrap || c.Reason == NotSelected || c.Decision == Refuse && c.Reason != RunsBerglas
		if isOurs && HasWellFormedReference(c.Container) {
			problems = problems.With(errUnnamed.At(c.Location()))
		}
	}
	return problems
}

// dataReadByKeptRunner denies a container that we cannot wrap again, if its runner would read a reference in data.
// That happens to Argo's templates after keyferry inject: Argo puts its launcher before the runner,
// and may add variables that the runner's flags do not list.
func dataReadByKeptRunner(_ *pod.Pod, c *Container) diag.List {
	if !c.HasData() {
		return nil
	}
	flags := wrap.Flags(c.inPod)
	readsData := flags.Only == nil && HasWellFormedReference(c.Container)
	declared := pod.NamedOf(flags.Declared)
	for _, name := range ReferenceVariables(c.Container) {
		readsData = readsData || !declared[name] && !c.Named[name] && !contract.IsHelper(name)
	}
	if !readsData {
		return nil
	}
	return diag.List{diag.Errorf(diag.ReferenceNotNamed, "it is wrapped already, and its runner would read text that may be an outsider's").
		WithFix("use the manifest from before keyferry inject, with the annotation %s, and let the webhook wrap it",
			contract.EnvAnnotation).At(c.Location())}
}

package inject

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// settings are what a Pod's annotations, its namespace and the operation ask for and allow.
type settings struct {
	options       Options
	wrapAll, auto bool
	wrap, skip    nameSet
	volumes       map[string]*wrap.Volume // those that are selected, by name
	dataVolumes   nameSet                 // with auto, the Secret, ConfigMap and projected volumes
	commands      map[string][]string     // by container; nil where the annotation is invalid
	scope         wrap.Scope
	rotation      rotation
	diagnostics   diag.List

	mirrorPod, windows  bool
	unannotatedPipeline bool // it is a pipeline's Pod, and has no keyferry/env
	podLookup           bool // the installer can read an entrypoint
	lacksRunner         bool // the Pod has no runner, and cannot get it
	noSubPaths          bool // its containers may not use subPath, so they get no copies
}

// A nameSet is an annotation's comma-separated list of names.
type nameSet map[string]bool

func (s nameSet) has(name string) bool { return s[contract.All] || s[name] }

// hasOrDefault reads a setting that replaces its defaults, unless it is nil or lists "default".
func (s nameSet) hasOrDefault(name string, defaults nameSet) bool {
	return s[name] || (s == nil || s["default"]) && defaults[name]
}

func (s nameSet) sorted() []string { return slices.Sorted(maps.Keys(s)) }

func readSettings(req Request) settings {
	s := settings{options: req.Options, windows: req.Pod.IsWindows(), podLookup: req.Options.PodLookup()}
	_, s.mirrorPod = req.Pod.Annotations()[corev1.MirrorPodAnnotationKey]
	if !s.mirrorPod {
		s.readAnnotations(req.Pod)
		s.scope = wrap.NewScope(req.Pod, s.volumes, s.readNamed(req.Pod))
	}
	if s.skip[contract.All] {
		s.diagnostics = nil // it overrides every other setting
	}
	s.wrapAll = s.wrap[contract.All]
	s.auto = req.Auto || s.wrapAll || s.wrap[contract.Auto]
	if s.auto {
		s.dataVolumes = nameSet{}
		for _, v := range req.Pod.Spec.Volumes {
			if v.Secret != nil || v.ConfigMap != nil || v.Projected != nil {
				s.dataVolumes[v.Name] = true
			}
		}
	}
	return s
}

func (s *settings) report(problems ...diag.Diagnostic) {
	s.diagnostics = s.diagnostics.With(problems...)
}

func (s *settings) invalid(key, cause, fix string) {
	s.report(diag.Errorf(diag.AnnotationInvalid, "%s", cause).WithFix("%s", fix).At(diag.Location{Annotation: key}))
}

func (s *settings) readAnnotations(p *pod.Pod) {
	var keys []string
	size := 0
	for key, value := range p.Annotations() {
		if strings.HasPrefix(key, contract.KeyPrefix) || strings.HasPrefix(key, contract.CommandAnnotationPrefix) {
			keys = append(keys, key)
			size += len(key) + len(value)
		}
	}
	if size > maxAnnotationBytes {
		s.report(tooLarge("its annotations are over %d KiB", maxAnnotationBytes>>10))
		return
	}
	var copied []string // these stay selected, because kubectl debug --copy-to drops annotations
	for c := range p.Containers() {
		copied = append(copied, wrap.CopiedVolumes(c)...)
	}
	if len(keys)+len(copied) == 0 {
		return
	}
	s.skip, _ = parseNames(p.Annotations()[contract.SkipAnnotation])
	if s.skip[contract.All] {
		return
	}
	containers := containerNames(p)
	s.readFiles(p, copied)
	s.readRotation(p, containers)
	s.commands = map[string][]string{}
	slices.Sort(keys)
	for _, key := range keys {
		s.readAnnotation(key, p.Annotations()[key], containers)
	}
}

// readElsewhere lists the annotations that are our own, or that have a method of their own.
var readElsewhere = []string{
	contract.PinnedAnnotation, contract.EnvAnnotation, contract.FilesAnnotation, contract.RefreshAnnotation, contract.OnChangeAnnotation,
}

func (s *settings) readAnnotation(key, value string, containers map[string]int) {
	if container, isCommand := strings.CutPrefix(key, contract.CommandAnnotationPrefix); isCommand {
		s.commands[container] = s.readCommand(key, value, containers[container])
		s.report(unknownContainers(key, nameSet{container: true}, containers)...)
		return
	}
	switch key {
	case contract.WrapKey:
		s.wrap = s.readContainers(key, value)
		named := maps.Clone(s.wrap)
		delete(named, contract.Auto)
		s.report(unknownContainers(key, named, containers)...)
	case contract.SkipAnnotation:
		s.readContainers(key, value) // a later webhook may add them; see checkSkipped
	case contract.OptInLabel:
		s.report(diag.Warningf(diag.AnnotationUnused, "annotation %s does nothing", key).WithFix("it is a label"))
	default:
		if !slices.Contains(readElsewhere, key) {
			s.report(diag.Warningf(diag.AnnotationUnused, "annotation %q does nothing", key).WithFix(
				"Keyferry reads %s, skip, env, files, refresh and on-change, and %sCONTAINER",
				contract.WrapKey, contract.CommandAnnotationPrefix))
		}
	}
}

func (s *settings) readContainers(key, value string) nameSet {
	names, ok := parseNames(value)
	if !ok {
		s.invalid(key, "it is not a list of container names", `write it like "web,worker", or "*" for all`)
	}
	return names
}

// readCommand returns nil unless value is the command of one container.
func (s *settings) readCommand(key, value string, containers int) (command []string) {
	if json.Unmarshal([]byte(value), &command) != nil || len(command) == 0 || command[0] == "" {
		s.invalid(key, "it is not a JSON array of strings that starts with a program", `write it like '["/app", "serve"]'`)
		return nil
	}
	if containers > 1 {
		s.invalid(key, "several containers have that name", "give each container its own")
		return nil
	}
	return command
}

// readFiles selects the volumes in keyferry/files, and those that are copied already.
func (s *settings) readFiles(p *pod.Pod, copied []string) {
	const key = contract.FilesAnnotation
	names, ok := parseNames(p.Annotations()[key])
	if !ok {
		s.invalid(key, "it is not a list of volume names", `write it like "config,tls", or "*" for all`)
		return
	}
	slices.Sort(copied)
	s.volumes = map[string]*wrap.Volume{}
	present := nameSet{contract.All: true}
	for _, v := range p.Spec.Volumes {
		present[v.Name] = true
		if _, isCopied := slices.BinarySearch(copied, v.Name); !isCopied && !names.has(v.Name) {
			continue
		}
		if projections, copyable := v.Projections(); copyable {
			s.volumes[v.Name] = wrap.NewVolume(projections, names[v.Name])
		} else if names[v.Name] {
			s.report(diag.Errorf(diag.VolumeUnsupported,
				"volume %q is not a Secret, a ConfigMap, or a projection of those without a token or a certificate", v.Name).
				WithFix("take it out of the annotation, and put the files that have references in a volume of their own").
				At(diag.Location{Annotation: key}))
		}
	}
	for _, name := range names.sorted() {
		if !present[name] {
			s.report(diag.Warningf(diag.AnnotationUnused, "annotation %s names volume %q, which this Pod does not have", key, name))
		}
	}
}

// containerNames returns how many of the Pod's containers have each name.
func containerNames(p *pod.Pod) map[string]int {
	names := map[string]int{contract.All: 1}
	for c := range p.AllContainers() {
		names[c.Name]++
	}
	return names
}

func unknownContainers(key string, named nameSet, containers map[string]int) (problems diag.List) {
	for _, name := range named.sorted() {
		if containers[name] == 0 {
			problems = problems.With(diag.Warningf(diag.AnnotationUnused,
				"annotation %.317s names container %.63q, which this Pod does not have", key, name))
		}
	}
	return problems
}

func parseNames(list string) (names nameSet, ok bool) {
	names = nameSet{}
	for item := range strings.SplitSeq(list, ",") {
		name := strings.TrimSpace(item)
		if name == "" {
			continue
		}
		if name != contract.All && len(validation.IsDNS1123Label(name)) > 0 {
			return nil, false
		}
		names[name] = true
	}
	return names, true
}

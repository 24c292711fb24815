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
	pod     *pod.Pod
	options Options
	earlier
	wrapAll, auto bool
	wrap, skip    nameSet
	dataVolumes   nameSet              // with auto, the Secret, ConfigMap and projected volumes
	commands      map[string][]string  // by container; nil where the annotation is invalid
	annotated     map[string]annotated // by the path of a fieldRef
	scope         wrap.Scope
	rotation      rotation
	diagnostics   diag.List
	downward      diag.List // the downwardAPI volumes that would give an app a reference as text

	mirrorPod, windows  bool
	pipeline            bool // it is a pipeline's Pod
	unannotatedPipeline bool // and has no keyferry/env
	podLookup           bool // the installer can read an entrypoint
	lacksRunner         bool // the Pod has no runner, and cannot get it
	noSubPaths          bool // its containers may not use subPath, so they get no copies
}

// A nameSet is an annotation's comma-separated list of names.
type nameSet map[string]bool

func (s nameSet) has(name string) bool { return s[contract.All] || s[name] }

// with adds a name to a set, which may be nil.
func (s nameSet) with(name string) nameSet {
	if s == nil {
		s = nameSet{}
	}
	s[name] = true
	return s
}

// hasOrDefault reads a setting that replaces its defaults, unless it is nil or lists "default".
func (s nameSet) hasOrDefault(name string, defaults nameSet) bool {
	return s[name] || (s == nil || s["default"]) && defaults[name]
}

func (s nameSet) sorted() []string { return slices.Sorted(maps.Keys(s)) }

func readSettings(req Request) settings {
	s := settings{pod: req.Pod, options: req.Options, windows: req.Pod.IsWindows(), podLookup: req.Options.PodLookup()}
	_, s.mirrorPod = req.Pod.Annotations()[corev1.MirrorPodAnnotationKey]
	if s.mirrorPod {
		return s
	}
	s.earlier = readEarlier(req.Pod, req.runnerImage)
	if req.Replaced {
		s.format = contract.Format
	}
	readable := s.readAnnotations(req.Pod)
	s.wrapAll = s.wrap[contract.All]
	s.auto = req.Auto || s.wrapAll || s.wrap[contract.Auto]
	s.scope = wrap.NewScope(req.Pod, s.readNamed(req.Pod))
	if s.skip[contract.All] {
		s.diagnostics = nil // it overrides every other setting
	} else if readable {
		s.scope.Selected, s.scope.Checked = s.readVolumes(req.Pod)
	}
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

// readAnnotations reports false if they are too large to read.
func (s *settings) readAnnotations(p *pod.Pod) (readable bool) {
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
		return false
	}
	if len(keys) == 0 {
		return true
	}
	s.skip, _ = parseNames(p.Annotations()[contract.SkipAnnotation])
	if s.skip[contract.All] {
		return true
	}

	containers := containerNames(p)
	s.readRotation(p, containers)
	s.commands = map[string][]string{}
	slices.Sort(keys)
	for _, key := range keys {
		s.readAnnotation(key, p.Annotations()[key], containers)
	}
	return true
}

// readElsewhere lists the annotations that are our own, or that have a method of their own.
var readElsewhere = []string{
	contract.PinnedAnnotation, contract.FoundAnnotation,
	contract.EnvAnnotation, contract.FilesAnnotation, contract.RefreshAnnotation, contract.OnChangeAnnotation,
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
	case contract.PinAnnotation:
		if value != contract.PinOff {
			s.invalid(key, `it is not "off"`, `write "off", with the quotes, or remove it`)
		}
	case contract.OptInLabel:
		s.report(diag.Warningf(diag.AnnotationUnused, "annotation %s does nothing", key).WithFix("it is a label"))
	default:
		if !slices.Contains(readElsewhere, key) {
			s.report(diag.Warningf(diag.AnnotationUnused, "annotation %q does nothing", key).WithFix(
				"Keyferry reads %s, skip, env, files, refresh, on-change and pin, and %sCONTAINER",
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

// isName reports whether an item of a list is "*", or a container's or a volume's name.
func isName(item string) bool {
	return item == contract.All || len(validation.IsDNS1123Label(item)) == 0
}

func parseNames(list string) (names nameSet, ok bool) {
	names = nameSet{}
	for item := range strings.SplitSeq(list, ",") {
		name := strings.TrimSpace(item)
		if name == "" {
			continue
		}
		if !isName(name) {
			return nil, false
		}
		names[name] = true
	}
	return names, true
}

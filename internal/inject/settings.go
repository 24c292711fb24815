package inject

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/delivery"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
)

// settings are what a Pod's annotations, its namespace and the request ask for and allow. Nothing changes them once they are read.
type settings struct {
	reader
	options     Options
	auto        bool
	wrap, skip  nameSet
	commands    map[string][]string  // by container; nil where the annotation is invalid
	annotated   map[string]annotated // by the path of a fieldRef
	scope       wrap.Scope
	files       files
	rotation    rotation
	memoryLimit resource.Quantity // the Pod's own

	// These come from the flags of a Pod that is wrapped already.
	only      []string
	frozen    bool // its runner reads a format that this release does not write
	isEarlier bool // that format is from before 7

	afresh              bool // the Pod stands for its replacement, in which auto will choose again
	mirrorPod, windows  bool
	pipeline            bool // the Pod is a pipeline's
	unannotatedPipeline bool // the Pod is a pipeline's, and has no keyferry/env
	podLookup           bool // the installer can read an entrypoint
	lacksRunner         bool // the Pod has no runner, and cannot get it
	noSubPaths          bool // the containers may not use subPath, so they get no copies
}

func readSettings(req Request) settings {
	p := req.Pod
	s := settings{reader: reader{pod: p}, options: req.Options, windows: p.IsWindows(), podLookup: req.Options.PodLookup()}
	_, s.mirrorPod = p.Annotations()[corev1.MirrorPodAnnotationKey]
	if s.mirrorPod {
		return s
	}
	s.readFlags(p, delivery.HasRunner(p) && !req.Replaced)
	readable := s.readAnnotations(p)
	s.auto = req.Auto || s.wrap.has(contract.Auto)
	s.afresh = req.Replaced && s.auto
	s.annotated, s.memoryLimit = readAnnotated(p), p.Limit(corev1.ResourceMemory)
	s.scope = wrap.NewScope(p, s.readNamed(p))
	_, isLabelled := p.Labels()[contract.ResolvedLabel]
	if s.skip[contract.All] {
		s.diagnostics = nil // keyferry/skip overrides every other setting
	} else if readable {
		s.files = s.readFiles()
		if s.auto || isLabelled || len(s.files.named)+len(s.files.leftAlone) > 0 || p.Volume(contract.RunVolume) != nil {
			s.files.volumes = s.readVolumes(s.files)
		}
	}
	if req.addsEphemeral() {
		delete(s.wrap, contract.All) // "*" then acts as auto, so that not every kubectl debug depends on a registry
		s.podLookup = false          // the installer has finished
		s.noSubPaths, s.lacksRunner, s.rotation = true, !delivery.HasRunner(p), rotation{}
	}
	return s
}

// readFlags reads the flags of the containers that are wrapped already. keepsRunner says that the Pod keeps the runner it has.
func (s *settings) readFlags(p *pod.Pod, keepsRunner bool) {
	for c := range p.Containers() {
		if !wrap.IsWrapped(c) {
			continue
		}
		flags := wrap.Flags(c)
		s.frozen = s.frozen || keepsRunner && flags.Container != "" && flags.Format != contract.Format
		s.isEarlier = s.isEarlier || keepsRunner && flags.IsEarlier()
		if s.only == nil {
			s.only = flags.Only
		}
	}
}

// readNamed returns the variables that may hold references, or nil if all of the Pod's text may.
func (s *settings) readNamed(p *pod.Pod) pod.Named {
	list, annotated := p.Annotations()[contract.EnvAnnotation]
	// kubectl debug --copy-to drops labels and annotations, and the copy must not read more than the Pod did.
	isLabelled := s.options.IsPipeline(p.Labels())
	s.pipeline = isLabelled || !annotated && s.only != nil
	if annotated {
		return s.parseNamed(list)
	}
	if isLabelled {
		s.unannotatedPipeline = true
		return pod.Named{}
	}
	return pod.NamedOf(s.only)
}

// annotated is what the grammar makes of an annotation's text.
type annotated struct {
	isReference bool // as a whole, or inside it
	strays      []reference.StrayError
}

// readAnnotated reads the annotations that env entries take through fieldRef. It reads each once, however many entries take it.
func readAnnotated(p *pod.Pod) (byField map[string]annotated) {
	for c := range p.AllContainers() {
		for i := range c.Env {
			text := p.AnnotationOf(&c.Env[i])
			if text == "" {
				continue
			}
			if byField == nil {
				byField = map[string]annotated{}
			}
			field := c.Env[i].ValueFrom.FieldRef.FieldPath
			if _, known := byField[field]; !known {
				a := annotated{isReference: reference.Is(text)}
				if !a.isReference {
					a = annotated{reference.HasInline(text), reference.Strays(text)}
				}
				byField[field] = a
			}
		}
	}
	return byField
}

// annotationOf returns the zero value for an entry that takes no annotation.
func (s *settings) annotationOf(v *pod.EnvVar) annotated {
	if s.pod.AnnotationOf(v) == "" {
		return annotated{}
	}
	return s.annotated[v.ValueFrom.FieldRef.FieldPath]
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
		s.report(diag.Errorf(diag.PodTooLarge, "its annotations are over %d KiB", maxAnnotationBytes>>10))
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
	s.rotation = s.readRotation(containers)
	s.commands = map[string][]string{}
	slices.Sort(keys)
	for _, key := range keys {
		s.readAnnotation(key, p.Annotations()[key], containers)
	}
	return true
}

// readElsewhere lists the annotations that are our own, or that have a method of their own.
var readElsewhere = []string{
	contract.PinnedAnnotation, contract.UnresolvedAnnotation, contract.FoundAnnotation,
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
		s.readContainers(key, value) // a later webhook may add them; see unknownSkipped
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

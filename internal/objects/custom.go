package objects

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/pod"
)

// Custom workloads are recognised by their shape. Most embed a Pod template, as Argo Rollouts and Knative
// Services do. Some have containers of their own, with the rest of the Pod around them, as Argo Workflows do.

type (
	object = map[string]any
	list   = []any
)

// containerFields hold a container, or a list of them, outside a PodSpec.
var containerFields = []string{"container", "script", "containerSet/containers", "containers", "steps", "sidecars"}

// looseContainers say where a template's containers are, when they are not in a PodSpec.
type looseContainers struct {
	pointers            []string // from the template's pointer, in the order of the Pod's containers
	takesInitContainers bool
}

// rebase turns a pointer into the Pod into one from the part that holds the containers.
func (l *looseContainers) rebase(path string) string {
	rest, inContainer := strings.CutPrefix(path, "/spec/containers/")
	if !inContainer {
		return strings.TrimPrefix(path, "/spec")
	}
	index, rest, _ := strings.Cut(rest, "/")
	i, _ := strconv.Atoi(index)
	return l.pointers[i] + "/" + rest
}

// isCustom leaves out the kinds that hold no workload, whatever their fields look like.
func (o *Object) isCustom() bool {
	return !o.Is(pod.KindSecret) && !o.Is(pod.KindConfigMap) && o.Kind != "CustomResourceDefinition"
}

func (o *Object) customTemplates() ([]*Template, error) {
	if !o.isCustom() {
		return nil, nil
	}
	templates, _ := o.search()
	for _, t := range templates {
		var err error
		if t.Pod, err = pod.Decode(t.json); err != nil {
			return nil, o.Errorf("in the Pod at %q: %w", t.pointer, err)
		}
	}
	return templates, nil
}

// A search is one walk through a custom object.
type search struct {
	*Object
	templates []*Template
	stray     bool

	pipeline       Pipeline // as it stands where the walk is
	namesVariables bool     // the object has keyferry/env somewhere
}

// search returns the object's templates, without their Pods, and whether there is a reference outside them.
func (o *Object) search() (templates []*Template, stray bool) {
	root, _ := decodeJSON(o.JSON) // it has been parsed before
	s := &search{Object: o, namesVariables: bytes.Contains(o.JSON, []byte(`"`+contract.EnvAnnotation+`"`))}
	if fields, ok := root.(object); ok {
		fields["apiVersion"], fields["kind"] = o.Group, o.Kind // a typed list's items lack them
		s.pipeline = s.pipeline.enter(fields, "")
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if key != "metadata" && key != "status" { // these may hold copies of the spec
				s.walk(fields[key], "/"+escapeKey(key), object{})
			}
		}
	}
	return s.templates, s.stray
}

// maxPointerBytes is far deeper than any workload keeps its containers.
const maxPointerBytes = 1 << 10

// walk looks for containers under value. inherited holds the Pod's fields that the levels above have set.
func (s *search) walk(value any, pointer string, inherited object) {
	if len(pointer) > maxPointerBytes {
		s.stray = true
		return
	}
	switch value := value.(type) {
	case string:
		s.stray = s.stray || s.isStray(value)
	case list:
		for i, item := range value {
			s.walk(item, pointer+"/"+strconv.Itoa(i), inherited)
		}
	case object:
		if isTemplate(value) {
			s.addTemplate(value, pointer)
			return
		}
		outer := s.pipeline
		s.pipeline, inherited = outer.enter(value, pointer), inherit(inherited, value)
		taken := s.addLoose(value, pointer, inherited)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if !taken[key] {
				s.walk(value[key], pointer+"/"+escapeKey(key), inherited)
			}
		}
		s.pipeline = outer
	}
}

func isTemplate(fields object) bool {
	for key := range fields {
		if key != "metadata" && key != "spec" {
			return false
		}
	}
	spec, _ := fields["spec"].(object)
	return isContainerList(spec["containers"])
}

func isContainer(value any) bool {
	fields, _ := value.(object)
	_, hasImage := fields["image"].(string)
	_, hasEnv := fields["env"].(list)
	_, hasEnvFrom := fields["envFrom"].(list)
	return hasImage || hasEnv || hasEnvFrom
}

func isContainerList(value any) bool {
	items, _ := value.(list)
	return slices.ContainsFunc(items, isContainer)
}

func (s *search) addTemplate(template object, pointer string) {
	containers := template["spec"].(object)["containers"].(list)
	for i, item := range containers {
		name := "user-container" // as Knative names them
		if len(containers) > 1 {
			name += "-" + strconv.Itoa(i)
		}
		containers[i] = named(item, name)
	}
	s.add(&Template{pointer: pointer}, template)
}

// addLoose makes a Pod of the containers that owner holds, if it has any. It returns the fields that it took.
func (s *search) addLoose(owner object, pointer string, inherited object) (taken map[string]bool) {
	loose := &looseContainers{takesInitContainers: s.Group == "argoproj.io" && s.pipeline.label != tekton}
	var containers list
	taken = map[string]bool{}
	add := func(container any, field, pointer string) {
		containers = append(containers, s.pipeline.complete(container, field))
		loose.pointers = append(loose.pointers, pointer)
	}
	if s.pipeline.IsStepAction && isContainer(owner) {
		add(named(owner, "step"), "", "")
		for key := range owner {
			taken[key] = key != "params"
		}
	}
	for _, field := range containerFields {
		key, inner, nested := strings.Cut(field, "/")
		value := owner[key]
		if set, _ := value.(object); nested {
			value = set[inner]
		}
		items, isList := value.(list)
		hasDefaults := s.pipeline.defaults[field] != nil // which may give the image
		if isContainer(value) || hasDefaults && value != nil && !isList {
			add(named(value, "main"), field, "/"+field)
			taken[key] = true
		} else if isContainerList(value) || hasDefaults && isList {
			for i, item := range items {
				add(named(item, field+"-"+strconv.Itoa(i)), field, "/"+field+"/"+strconv.Itoa(i))
			}
			taken[key] = true
		}
	}
	if containers == nil {
		return nil
	}
	taken["initContainers"], taken["stepTemplate"] = true, s.pipeline.label == tekton
	annotations := union(annotationsOf(inherited["podMetadata"]), annotationsOf(owner["metadata"]))
	s.add(&Template{Pipeline: s.pipeline.forPod(containers), pointer: pointer, loose: loose}, object{
		"metadata": s.pipeline.metadata(annotations),
		"spec": object{
			"containers": containers, "initContainers": owner["initContainers"], "volumes": inherited["volumes"],
			"serviceAccountName": inherited["serviceAccountName"], "imagePullSecrets": inherited["imagePullSecrets"],
		},
	})
	return taken
}

func (s *search) add(t *Template, template object) {
	t.Object = s.Object
	t.json, _ = json.Marshal(template) // it was JSON a moment ago
	s.templates = append(s.templates, t)
}

// inherit returns the Pod's fields as they stand within value. Volumes add up, and the others override.
func inherit(above, value object) object {
	fields := maps.Clone(above)
	for _, key := range []string{"podMetadata", "serviceAccountName", "imagePullSecrets"} {
		if value[key] != nil {
			fields[key] = value[key]
		}
	}
	if own, ok := value["volumes"].(list); ok {
		outer, _ := above["volumes"].(list)
		fields["volumes"] = slices.Concat(own, outer)
	}
	return fields
}

func annotationsOf(metadata any) object { return field[object](metadata, "annotations") }

// named gives a container the name that its controller would, if it has none.
func named(container any, name string) any {
	if fields, ok := container.(object); ok && fields["name"] == nil {
		fields["name"] = name
	}
	return container
}

func escapeKey(key string) string {
	return strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// decodeJSON keeps the text of numbers.
func decodeJSON(data []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

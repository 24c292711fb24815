package inject

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/util/validation"
)

// What an author may write on a Pod or a namespace.
const (
	// KeyPrefix starts all our keys but those of CommandAnnotationPrefix.
	KeyPrefix = "keyferry/"
	// WrapKey is the Pod annotation that lists more containers to wrap, and the namespace label that takes only Auto.
	WrapKey = KeyPrefix + "wrap"
	// SkipAnnotation lists the containers to leave alone. It wins over all else.
	SkipAnnotation = KeyPrefix + "skip"
	// OptInLabel selects a Pod where the registration asks for it.
	OptInLabel = KeyPrefix + "inject"
	// CommandAnnotationPrefix, then a container's name, is the annotation that stands in for its command.
	CommandAnnotationPrefix = "command." + KeyPrefix

	// All stands for every container in a list of their names.
	All = "*"
	// Auto stands for every container that may have a reference where the webhook cannot see.
	Auto = "auto"
)

// settings are what a Pod's annotations ask for.
type settings struct {
	wrap, skip nameSet
	commands   map[string][]string // by container
}

// A nameSet is an annotation's comma-separated list of containers.
type nameSet map[string]bool

func (s nameSet) has(container string) bool { return s[All] || s[container] }

func (m *mutation) readAnnotations() {
	var keys []string
	for key := range m.Pod.Annotations() {
		if strings.HasPrefix(key, KeyPrefix) || strings.HasPrefix(key, CommandAnnotationPrefix) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return
	}
	if m.settings.skip = m.readNames(SkipAnnotation); m.settings.skip[All] {
		return
	}
	m.settings.wrap, m.settings.commands = m.readNames(WrapKey), map[string][]string{}

	containers := map[string]bool{All: true}
	for c := range m.Pod.AllContainers() {
		containers[c.Name] = true
	}
	slices.Sort(keys)
	for _, key := range keys {
		var named []string
		switch container, isCommand := strings.CutPrefix(key, CommandAnnotationPrefix); {
		case isCommand:
			m.readCommand(key, container)
			named = []string{container}
		case key == SkipAnnotation:
			named = slices.Sorted(maps.Keys(m.settings.skip))
		case key == WrapKey:
			named = slices.DeleteFunc(slices.Sorted(maps.Keys(m.settings.wrap)), func(name string) bool { return name == Auto })
		case key == OptInLabel:
			m.warn("annotation %s does nothing; it is a label", key)
		default:
			m.warn("annotation %q does nothing; Keyferry reads %s, %s and %sCONTAINER", key, WrapKey, SkipAnnotation, CommandAnnotationPrefix)
		}
		for _, name := range named {
			if !containers[name] {
				m.warn("annotation %s names container %q, which this Pod does not have", key, name)
			}
		}
	}
}

func (m *mutation) readNames(annotation string) nameSet {
	names := nameSet{}
	for name := range strings.SplitSeq(m.Pod.Annotations()[annotation], ",") {
		switch name = strings.TrimSpace(name); {
		case name == "":
		case name == All || len(validation.IsDNS1123Label(name)) == 0:
			names[name] = true
		default:
			m.annotationFault(annotation, `is not a list of container names; write it like "web,worker", or "*" for all`)
			return nil
		}
	}
	return names
}

func (m *mutation) readCommand(annotation, container string) {
	var command []string
	if json.Unmarshal([]byte(m.Pod.Annotations()[annotation]), &command) != nil || len(command) == 0 || command[0] == "" {
		m.annotationFault(annotation, `is not a JSON array of strings that starts with a program; write it like '["/app", "serve"]'`)
	}
	m.settings.commands[container] = command // even if it is bad, which spares a lookup and a second fault
}

func (m *mutation) annotationFault(annotation, problem string) {
	m.Faults = append(m.Faults, Fault{Problem: "annotation " + strconv.Quote(annotation) + " " + problem, value: m.Pod.Annotations()[annotation]})
}

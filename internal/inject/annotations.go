package inject

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// SkipAnnotation lists the containers to leave alone. It wins over all else.
const SkipAnnotation = "keyferry/skip"

// everyContainer stands for all containers in a list of their names.
const everyContainer = "*"

// A nameSet is an annotation's comma-separated list of containers.
type nameSet map[string]bool

func (s nameSet) has(container string) bool { return s[everyContainer] || s[container] }

func (m *mutation) readNames(annotation string) nameSet {
	list := strings.TrimSpace(m.Pod.Annotations()[annotation])
	if list == "" {
		return nil
	}
	names := nameSet{}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name != everyContainer && len(validation.IsDNS1123Label(name)) > 0 {
			m.fault("", "", `annotation %s is not a list of container names; write it like "web,worker", or "*" for all`, annotation)
			return nil
		}
		names[name] = true
	}
	return names
}

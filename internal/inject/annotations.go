package inject

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
)

// maxAnnotationBytes is the API server's own limit.
const maxAnnotationBytes = 256 << 10

// A reader reads a Pod's annotations, and collects what is wrong with them.
type reader struct {
	pod         *pod.Pod
	diagnostics diag.List
}

func (r *reader) report(problems ...diag.Diagnostic) {
	r.diagnostics = r.diagnostics.With(problems...)
}

func (r *reader) invalid(key, cause, fix string) {
	r.report(diag.Errorf(diag.AnnotationInvalid, "%s", cause).WithFix("%s", fix).At(diag.Location{Annotation: key}))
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

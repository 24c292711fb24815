package analyze

import (
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/analyze/inventory"
	"github.com/keyferry/keyferry/internal/analyze/pipeline"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// A workload is a Pod or a Pod template, with what the webhook would do to it.
type workload struct {
	checker *checker
	*inventory.Workload
	analysis    *inject.Analysis
	advice      pipeline.Advice
	containers  []*container
	isSelecting bool // the cluster selects the volumes of a new Pod
}

type container struct {
	*inventory.Container
	reason inject.Reason
}

func (c *checker) newWorkload(found *inventory.Workload, auto bool) *workload {
	w := &workload{checker: c, Workload: found, isSelecting: auto && c.Selects}
	request := inject.Request{Pod: w.Pod, Auto: auto, Replaced: c.Replaced, Options: c.Injection}
	if w.isSelecting && !w.IsLive {
		request.Pod = w.Pod.Annotated(map[string]string{contract.FoundAnnotation: strings.Join(w.FoundVolumes(), ",")})
	}
	w.analysis = inject.Analyze(request)
	w.advice = pipeline.Advise(w.Template, w.Pod, w.analysis)

	for stored, planned := range w.analysis.All() {
		reason := planned.Reason
		if reason == inject.OurOwn {
			continue
		}
		if wrap.IsWrapped(stored) { // admission is done with it, even if it is ephemeral or now skipped
			reason = inject.AlreadyWrapped
		}
		found := w.Discover(stored, planned)
		found.Uses = slices.DeleteFunc(found.Uses, func(u inventory.Use) bool { return u.Problem != nil && w.advice.IsOpen(u.At) })
		w.containers = append(w.containers, &container{found, reason})
	}
	return w
}

// missingAnnotations returns the annotations that would deliver every reference, where the Pod's do not.
func (w *workload) missingAnnotations() map[string]string {
	var containers, volumes []string
	for _, c := range w.containers {
		unselected := c.reason == inject.NotSelected
		for _, u := range c.Uses {
			switch {
			case u.Unselected && w.canCopy(u.Volume) && !w.leavesAlone(u.Volume) && c.reason != inject.Skipped:
				volumes = append(volumes, u.Volume)
			case u.Volume == "" && unselected:
				containers = append(containers, c.Name)
			}
		}
	}
	missing := map[string]string{}
	if w.advice.Env != "" {
		missing[contract.EnvAnnotation] = w.advice.Env
	}
	for key, names := range map[string][]string{contract.WrapKey: containers, contract.FilesAnnotation: volumes} {
		if len(names) > 0 {
			names = append(names, w.listed(key)...)
			slices.Sort(names)
			missing[key] = strings.Join(slices.Compact(names), ",")
		}
	}
	return missing
}

// listed returns the names in one of the Pod's annotations.
func (w *workload) listed(annotation string) []string {
	return strings.Fields(strings.ReplaceAll(w.Pod.Annotations()[annotation], ",", " "))
}

// leavesAlone reports whether keyferry/files says that the app reads a volume's references itself.
func (w *workload) leavesAlone(volume string) bool {
	listed := w.listed(contract.FilesAnnotation)
	return slices.Contains(listed, "-"+volume) || slices.Contains(listed, "-"+contract.All)
}

func (w *workload) canCopy(volume string) bool {
	return slices.ContainsFunc(w.Pod.Spec.Volumes, func(v pod.Volume) bool {
		_, copyable := v.Projections()
		return v.Name == volume && copyable
	})
}

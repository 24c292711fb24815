package analyze

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/analyze/pipeline"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
)

// A Workload is a Pod or a Pod template, with the references that reach its containers.
type Workload struct {
	*objects.Template
	Namespace string
	// Phase is set for a Pod that admission is done with, as kubectl get prints one. Such a Pod is judged as it runs.
	Phase corev1.PodPhase
	// Containers leaves out the init containers that Keyferry adds.
	Containers []*Container

	analysis      *Analysis
	isReplacement bool             // Pod is a running one, and stands for the next that its controller will make
	admission     *inject.Analysis // what the webhook does with Pod
	advice        pipeline.Advice
}

type podStatus struct {
	Status struct {
		Phase corev1.PodPhase `json:"phase"`
	} `json:"status"`
}

func (a *Analysis) readWorkloads(object *objects.Object, namespace string) error {
	templates, err := object.Templates()
	if err != nil {
		return err
	}
	view := &podStatus{}
	if object.Is("Pod") {
		if view, err = objects.Decode[podStatus](object); err != nil {
			return err
		}
	}
	for _, t := range templates {
		a.Workloads = append(a.Workloads, &Workload{Template: t, Namespace: namespace, Phase: view.Status.Phase, analysis: a})
	}
	return nil
}

func (w *Workload) isLive() bool { return w.Phase != "" }

// hasSelection reports whether the cluster selects the volumes of a new Pod in the workload's namespace.
func (w *Workload) hasSelection() bool { return w.analysis.Selects && w.analysis.IsAuto(w.Namespace) }

// discover asks what the webhook does with the Pod, and then finds the references of each container.
func (w *Workload) discover() {
	request := inject.Request{Pod: w.Pod, Auto: w.analysis.IsAuto(w.Namespace), Replaced: w.isReplacement, Options: w.analysis.Injection}
	if w.hasSelection() && !w.isLive() {
		request.Pod = w.Pod.Annotated(map[string]string{contract.FoundAnnotation: strings.Join(w.foundVolumes(), ",")})
	}
	w.admission = inject.Analyze(request)
	w.advice = pipeline.Advise(w.Template, w.Pod, w.admission)

	for stored, planned := range w.admission.All() {
		if planned.Reason == inject.OurOwn {
			continue
		}
		c := w.newContainer(stored, planned)
		c.Uses = slices.DeleteFunc(c.Uses, func(u Use) bool { return u.Problem != nil && w.advice.IsOpen(u.At) })
		w.Containers = append(w.Containers, c)
	}
}

// MissingAnnotations returns the annotations that would deliver every reference, where the Pod's do not.
func (w *Workload) MissingAnnotations() map[string]string {
	var containers, volumes []string
	for _, c := range w.Containers {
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
func (w *Workload) listed(annotation string) []string {
	return strings.Fields(strings.ReplaceAll(w.Pod.Annotations()[annotation], ",", " "))
}

// leavesAlone reports whether keyferry/files says that the app reads a volume's references itself.
func (w *Workload) leavesAlone(volume string) bool {
	listed := w.listed(contract.FilesAnnotation)
	return slices.Contains(listed, "-"+volume) || slices.Contains(listed, "-"+contract.All)
}

func (w *Workload) canCopy(volume string) bool {
	return slices.ContainsFunc(w.Pod.Spec.Volumes, func(v pod.Volume) bool {
		_, copyable := v.Projections()
		return v.Name == volume && copyable
	})
}

package analyze

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/register"
)

// The least that the runner has been seen to start in, and to pass probes with.
var (
	runnerMemory = resource.MustParse("8Mi")
	probeCPU     = resource.MustParse("10m")
)

func (w *Workload) isExcluded() bool {
	return slices.Contains(register.SystemNamespaces, w.Namespace)
}

func (w *Workload) hasNotOptedIn() bool {
	return w.analysis.OptIn && w.Pod.Labels()[contract.OptInLabel] != "true"
}

// willBeSent reports whether the Pod has yet to meet the webhook, and will.
func (w *Workload) willBeSent() bool { return !w.isLive() && !w.isExcluded() && !w.hasNotOptedIn() }

// predictions returns what will go wrong in wrapping the Pod, beyond what the analysis says.
// It concerns containers with no reference too.
func (w *Workload) predictions() (findings []Finding) {
	if !w.willBeSent() {
		return nil
	}
	var problems diag.List
	for _, c := range w.admission.Containers {
		if c.Decision == inject.Wrap {
			problems = slices.Concat(problems, w.predictPullSecret(c), predictLimits(c))
		}
	}
	for _, d := range problems {
		findings = append(findings, w.finding(d.Location, Key{}).with(d))
	}
	return findings
}

// lookupError returns why the webhook may not ask about an image. It is nil for a replacement: doctor and install lack those settings.
func (w *Workload) lookupError(image string) (err error) {
	if w.willBeSent() && !w.isReplacement {
		_, err = w.analysis.Lookups.Access(image)
	}
	return err
}

func (w *Workload) predictPullSecret(c *inject.Container) diag.List {
	if !c.WillLookUp() || c.Reason == inject.Precaution || w.analysis.Injection.PodLookup() {
		return nil
	}
	withCredentials, _ := w.analysis.Lookups.Access(c.Image)
	hasPullSecret := len(w.Pod.Spec.ImagePullSecrets)+len(w.analysis.serviceAccount(w.account()).ImagePullSecrets) > 0
	if withCredentials || !hasPullSecret {
		return nil
	}
	d := diag.Warningf(diag.PullSecretNeeded, "it has no command, and the webhook cannot use the Pod's pull secret to read image %q; "+
		"if that is private, the Pod is denied", c.Image).
		WithFix("set its command, turn KEYFERRY_POD_LOOKUP on, or list the image in KEYFERRY_PRIVATE_IMAGES")
	return diag.List{d.At(diag.Location{Container: c.Name})}
}

func predictLimits(c *inject.Container) (problems diag.List) {
	below := func(name corev1.ResourceName, least resource.Quantity, consequence string) {
		if limit := c.Limit(name); !limit.IsZero() && limit.Cmp(least) < 0 {
			problems = append(problems, diag.Warningf(diag.LimitTooLow, "its %s limit is %s, so %s", name, &limit, consequence).
				WithFix("raise it to %s, or list the container in %s", &least, contract.SkipAnnotation).
				At(diag.Location{Container: c.Name}))
		}
	}
	below(corev1.ResourceMemory, runnerMemory, "the runner may be killed before the app starts")
	if len(c.ProbeArguments()) > 0 {
		below(corev1.ResourceCPU, probeCPU, "its exec probes may time out under the runner")
	}
	return problems
}

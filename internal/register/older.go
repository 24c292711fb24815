package register

import (
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
)

// downgrade leaves out what the cluster lacks. An older API server would refuse those fields, or drop them, which looks like drift.
func (b builder) downgrade(c *Configuration) {
	if b.minor < sinceV1 {
		c.APIVersion = registrationv1.GroupName + "/v1beta1"
	}
	for i := range c.Webhooks {
		w := &c.Webhooks[i]
		if b.minor < sinceMatchConditions {
			w.MatchConditions = nil
		}
		if b.minor < sinceV1 && len(b.ReviewVersions) == 0 {
			w.AdmissionReviewVersions = []string{"v1beta1"}
		}
		if b.minor < sinceObjectSelector {
			w.ObjectSelector, w.ReinvocationPolicy, w.MatchPolicy = nil, nil, nil
			if w.ClientConfig.Service != nil {
				w.ClientConfig.Service.Port = nil
			}
		}
		if b.minor < sinceTimeouts {
			w.TimeoutSeconds, w.AdmissionReviewVersions = nil, nil
			for j := range w.Rules {
				w.Rules[j].Scope = nil
			}
		}
		if b.minor < sinceSideEffects {
			w.SideEffects = nil
		}
	}
}

// notes say what downgrade costs, and what else the cluster cannot do.
func (b builder) notes() (notes []string) {
	lacks := func(since int, format string, args ...any) {
		if b.minor < since {
			notes = append(notes, fmt.Sprintf("before 1.%d ", since)+fmt.Sprintf(format, args...))
		}
	}
	lacks(SincePolicies, "there is no guard; run keyferry check before you deploy")
	lacks(SincePolicies, "no policy keeps a reference from a Pod that is not wrapped, nor limits who may write one")
	lacks(sinceMatchConditions,
		"there are no matchConditions: every selected Pod is sent to the webhook, and none can be created while it is down")
	lacks(sinceMatchConditions, "a second kubectl apply of a wrapped bare Pod is refused; workloads are not affected")
	lacks(sinceMatchConditions, "kubectl set image on a Pod is not checked, and may leave it with the old image's entrypoint")
	if b.OptIn {
		lacks(sinceMatchConditions, "a workload is checked at apply time only if it has the opt-in label itself")
		lacks(sinceObjectSelector, "there is no objectSelector: --opt-in has no effect, and every Pod is selected")
	}
	lacks(sinceEphemeralPods, "ephemeral containers are not wrapped")
	lacks(sinceNameLabel, "namespaces have no name label, so none is excluded until you run:\n"+
		`  for ns in %s; do kubectl label namespace "$ns" %s="$ns"; done`, strings.Join(b.Excluded(), " "), corev1.LabelMetadataName)
	lacks(sinceWarnings, "the webhook's warnings are not shown; keyferry check gives them")
	lacks(sinceV1, "there is only admissionregistration.k8s.io/v1beta1, which 1.22 removes: register again when you upgrade")
	lacks(sinceObjectSelector, "there is no reinvocationPolicy: a Pod is denied if a later webhook adds a reference to it")
	lacks(sinceTimeouts, "there is no timeoutSeconds: a webhook that hangs holds each Pod for 30 s")
	lacks(SinceDryRun, "there is no dry run, so keyferry doctor cannot try a Pod")
	return notes
}

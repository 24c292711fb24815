package doctor

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keyferry/keyferry/internal/cli/registration"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
)

const fixRegister = "keyferry manifest --url https://WEBHOOK/TOKEN | kubectl apply -f -   (keep any flags that you gave it before)"

type webhook = registration.Webhook

func (e *exam) configurations() []*registration.Configuration {
	both := []*registration.Configuration{e.mutating, e.validating}
	return slices.DeleteFunc(both, func(c *registration.Configuration) bool { return c == nil })
}

func (e *exam) webhooks() (all []webhook) {
	for _, c := range e.configurations() {
		all = append(all, c.Webhooks...)
	}
	return all
}

func (e *exam) registered() *Result {
	missing := func(kind string) string { return fmt.Sprintf("there is no %s named %s", kind, registration.Name) }
	switch {
	case e.mutating == nil && hasTrial(e) && e.trial.reachedKeyferry():
		cause := missing(registration.MutatingKind) + ", but Keyferry is called under another name, which cannot be checked further"
		return warn(diag.NotRegistered, cause, fixRegister)
	case e.mutating == nil:
		return fail(diag.NotRegistered, missing(registration.MutatingKind), fixRegister)
	case e.validating == nil:
		return warn(diag.NotRegistered, missing(registration.ValidatingKind)+", so nothing stops a Pod that was not wrapped", fixRegister)
	}
	return ok()
}

// forPods returns the mutating webhooks whose rules take a new Pod.
func (e *exam) forPods() []webhook {
	has := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*") || slices.Contains(list, "*/*")
	}
	return slices.DeleteFunc(slices.Clone(e.mutating.Webhooks), func(w webhook) bool {
		return !slices.ContainsFunc(w.Rules, func(r registrationv1.RuleWithOperations) bool {
			return has(r.APIGroups, "") && has(r.APIVersions, "v1") && has(r.Resources, "pods") &&
				(r.Scope == nil || *r.Scope != registrationv1.ClusterScope) &&
				(slices.Contains(r.Operations, registrationv1.Create) || slices.Contains(r.Operations, registrationv1.OperationAll))
		})
	})
}

// forNamespace narrows forPods to those that select the namespace.
func (e *exam) forNamespace() []webhook {
	return slices.DeleteFunc(e.forPods(), func(w webhook) bool { return !matches(w.NamespaceSelector, e.namespaceLabels) })
}

func matches(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && parsed.Matches(labels.Set(set))
}

func (e *exam) selectsNamespace() *Result {
	switch {
	case len(e.forPods()) == 0:
		return fail(diag.NotRegistered, "none of its rules takes the CREATE of a Pod", fixRegister)
	case len(e.forNamespace()) == 0:
		return fail(diag.NamespaceNotSelected, fmt.Sprintf("namespace %s, with labels %q, does not match its namespaceSelector: %s",
			e.Namespace, labels.Set(e.namespaceLabels), metav1.FormatLabelSelector(e.forPods()[0].NamespaceSelector)),
			"use another namespace (-n), change this one's labels, or register again without excluding it")
	}
	if value, labelled := e.namespaceLabels[contract.WrapKey]; labelled && value != contract.Auto {
		return warn(diag.LabelInvalid, "its label "+contract.WrapKey+"="+value+" does nothing; the only value is "+contract.Auto,
			fmt.Sprintf("kubectl label namespace %s %s=%s --overwrite", e.Namespace, contract.WrapKey, contract.Auto))
	}
	return ok()
}

// podLabels are the user's, or else the least that a Pod needs under --opt-in.
func (e *exam) podLabels() map[string]string {
	if e.Labels == nil && e.mutating != nil && !e.selects(nil) {
		return map[string]string{contract.OptInLabel: "true"}
	}
	return e.Labels
}

func (e *exam) selects(podLabels map[string]string) bool {
	return slices.ContainsFunc(e.forNamespace(), func(w webhook) bool { return matches(w.ObjectSelector, podLabels) })
}

func (e *exam) selectsLabels() *Result {
	if e.selects(e.Labels) {
		return ok()
	}
	selector := metav1.FormatLabelSelector(e.forNamespace()[0].ObjectSelector)
	fix := "give the Pods labels that match " + selector +
		", and try them with --labels; or register again without an objectSelector (--opt-in)"
	if e.selects(e.podLabels()) {
		cause := "a Pod is not selected unless it is labelled " + selector + "; the checks below use a Pod with that label"
		return warn(diag.LabelsNotSelected, cause, fix)
	}
	cause := fmt.Sprintf("a Pod with labels %q does not match its objectSelector: %s", labels.Set(e.Labels), selector)
	return fail(diag.LabelsNotSelected, cause, fix)
}

func (e *exam) caBundle() *Result {
	for _, w := range e.webhooks() {
		if bundle := w.ClientConfig.CABundle; len(bundle) > 0 && !x509.NewCertPool().AppendCertsFromPEM(bundle) {
			cause := "the caBundle of " + w.Name + " holds no certificate; a placeholder such as Cg== fails every call"
			return fail(diag.CertificateInvalid, cause, fixCA)
		}
	}
	return ok()
}

const fixCA = "for Cloud Run or a function, register with no --ca-bundle; " +
	"otherwise give it the PEM of the CA that signed the webhook's certificate"

func (e *exam) guarded() *Result {
	if len(e.missingGuard) == 0 {
		return ok()
	}
	const cause = "nothing warns of a reference in a Secret or a ConfigMap that will not be resolved\nmissing: "
	return warn(diag.GuardMissing, cause+strings.Join(e.missingGuard, ", "), "register again with --guard warn, or --guard deny")
}

package register

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// ForPods returns the webhooks whose rules take a new Pod.
func ForPods(c *Configuration) []Webhook {
	has := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*") || slices.Contains(list, "*/*")
	}
	return slices.DeleteFunc(slices.Clone(c.Webhooks), func(w Webhook) bool {
		return !slices.ContainsFunc(w.Rules, func(r registrationv1.RuleWithOperations) bool {
			return has(r.APIGroups, "") && has(r.APIVersions, "v1") && has(r.Resources, "pods") &&
				(r.Scope == nil || *r.Scope != registrationv1.ClusterScope) &&
				(slices.Contains(r.Operations, registrationv1.Create) || slices.Contains(r.Operations, registrationv1.OperationAll))
		})
	})
}

// Selects reports whether the configuration's selectors take a new Pod.
func Selects(c *Configuration, namespaceLabels, podLabels map[string]string) bool {
	return slices.ContainsFunc(ForPods(c), func(w Webhook) bool {
		return Matches(w.NamespaceSelector, namespaceLabels) && Matches(w.ObjectSelector, podLabels)
	})
}

// Matches reads a selector as a webhook's: an absent one takes everything.
func Matches(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && parsed.Matches(labels.Set(set))
}

// IsPlatformNamespace reports whether a namespace is Kubernetes's or GKE's own. Autopilot adds those to the selectors of every webhook.
func IsPlatformNamespace(name string) bool {
	return slices.Contains(SystemNamespaces, name) || gkeNamespace.MatchString(name)
}

var gkeNamespace = regexp.MustCompile(`^(gke|gmp)-`)

// WithoutPlatformExclusions returns the stored webhooks, less the platform's own namespaces wherever it has added them to a selector.
func WithoutPlatformExclusions(stored, applied []Webhook) (webhooks []Webhook) {
	for _, w := range stored {
		ours := cmp.Or(Named(applied, w.Name), &w).NamespaceSelector
		ourNames, ourRest := splitExcluded(ours)
		names, rest := splitExcluded(w.NamespaceSelector)
		names = slices.DeleteFunc(names, func(name string) bool { return IsPlatformNamespace(name) && !slices.Contains(ourNames, name) })
		if slices.Equal(names, ourNames) && reflect.DeepEqual(rest, ourRest) {
			w.NamespaceSelector = ours
		}
		webhooks = append(webhooks, w)
	}
	return webhooks
}

// splitExcluded returns the sorted namespaces that a selector leaves out by name, and the rest of it.
func splitExcluded(selector *metav1.LabelSelector) (names []string, rest metav1.LabelSelector) {
	if selector == nil {
		return nil, rest
	}
	rest.MatchLabels = selector.MatchLabels
	for _, r := range selector.MatchExpressions {
		if r.Key == corev1.LabelMetadataName && r.Operator == metav1.LabelSelectorOpNotIn {
			names = append(names, r.Values...)
		} else {
			rest.MatchExpressions = append(rest.MatchExpressions, r)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), rest
}

package pod

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// IsWindows reports whether the Pod can only run on Windows. spec.os is
// optional, so what the Pod asks of its node counts too.
func (p *Pod) IsWindows() bool {
	systems := p.nodeLabelValues(corev1.LabelOSStable)
	return p.Spec.OS.Name == corev1.Windows ||
		slices.Contains(systems, string(corev1.Windows)) && !slices.Contains(systems, string(corev1.Linux))
}

// Architecture returns the architecture that the Pod selects, or "" if it
// selects none. Of several, it returns amd64 if that is one, else the first.
func (p *Pod) Architecture() string {
	allowed := p.nodeLabelValues(corev1.LabelArchStable)
	if slices.Contains(allowed, "amd64") {
		return "amd64"
	}
	return cmp.Or(allowed...)
}

// nodeLabelValues returns the values that the node's label may have, or nil if any will do.
func (p *Pod) nodeLabelValues(label string) []string {
	beta := "beta." + label
	for _, key := range [...]string{label, beta} {
		if value, ok := p.Spec.NodeSelector[key]; ok {
			return []string{value}
		}
	}
	var values []string
	for _, term := range p.Spec.Affinity.NodeAffinity.Required.NodeSelectorTerms {
		i := slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return (r.Key == label || r.Key == beta) && r.Operator == corev1.NodeSelectorOpIn
		})
		if i < 0 {
			return nil // terms are alternatives, and this one takes any value
		}
		values = append(values, term.MatchExpressions[i].Values...)
	}
	return values
}

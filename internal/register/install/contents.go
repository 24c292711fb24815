package install

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/register"
)

// ServedNamespace returns a namespace in which doctor can try a Pod: the preferred one, unless that is left out.
func (p *Plan) ServedNamespace(preferred string) string {
	optedIn := map[string]string{contract.OptInLabel: "true"}
	for _, name := range slices.Insert(slices.Sorted(maps.Keys(p.namespaces)), 0, preferred) {
		labels, exists := p.namespaces[name]
		if exists && !register.IsPlatformNamespace(name) && register.Selects(&p.Registration.Mutating, labels, optedIn) {
			return name
		}
	}
	return preferred
}

// readContents finds how the running Pods' replacements will differ.
func (p *Plan) readContents(ctx context.Context, c kube.Client, injection inject.Options) error {
	contents, err := c.ReadContents(ctx, "")
	if err != nil {
		return err
	}
	a, err := analyze.New(contents.Objects, analyze.Options{Injection: injection, HasPolicies: len(p.Registration.Policies) > 0})
	if err != nil {
		return err
	}
	p.namespaces = a.Namespaces
	if err := contents.Forbidden["Namespace"]; err != nil {
		return err
	}
	sent := func(w *analyze.Workload) bool {
		return p.live.mutating != nil && register.Selects(p.live.mutating, a.Namespaces[w.Namespace], w.Pod.Labels())
	}
	sends := func(w *analyze.Workload) bool {
		isLeftOutByPlatform := register.IsPlatformNamespace(w.Namespace) && !sent(w)
		return !isLeftOutByPlatform && register.Selects(&p.Registration.Mutating, a.Namespaces[w.Namespace], w.Pod.Labels())
	}
	p.Replacements = a.Changes(analyze.Registration{Sends: sends, Sent: sent, Delivery: p.delivery})
	return cmp.Or(contents.Forbidden["Pod"], contents.Forbidden[pod.KindSecret], contents.Forbidden[pod.KindConfigMap])
}

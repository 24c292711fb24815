package install

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/inject/delivery"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/register"
)

// namespaces has the labels of each, by its name.
type namespaces map[string]map[string]string

func (n namespaces) names() []string { return slices.Sorted(maps.Keys(n)) }

func readNamespaces(ctx context.Context, c kube.Client) (namespaces, error) {
	items, err := c.List(ctx, "", "Namespace")
	all := namespaces{}
	for _, item := range items {
		all[item.Name] = item.Metadata.Labels
	}
	return all, err
}

// ServedNamespace returns a namespace in which doctor can try a Pod: the preferred one, unless that is left out.
func (p *Plan) ServedNamespace(preferred string) string {
	optedIn := map[string]string{contract.OptInLabel: "true"}
	for _, name := range slices.Insert(p.namespaces.names(), 0, preferred) {
		labels, exists := p.namespaces[name]
		if exists && !register.IsPlatformNamespace(name) && register.Selects(&p.Registration.Mutating, labels, optedIn) {
			return name
		}
	}
	return preferred
}

// An effect is how a running Pod's replacement will differ from it.
type effect string

const (
	unaffected    effect = ""
	unwrapped     effect = "will no longer be wrapped, and will get references as text"
	refused       effect = "will be refused; keyferry check says why"
	wrapped       effect = "will be wrapped"
	toImageVolume effect = "will get an image volume in place of the installer"
	toInstaller   effect = "will get the installer in place of an image volume"
)

// findEffects counts the running Pods for each effect, the worst first.
func (p *Plan) findEffects(ctx context.Context, c kube.Client, injection inject.Options) (lines []string, err error) {
	items, err := c.List(ctx, "", "Pod")
	if err != nil {
		return nil, err
	}
	counts := map[effect]map[string]int{} // by namespace
	for _, item := range items {
		running, err := pod.Decode(item.JSON)
		if err != nil || hasFinished(item) {
			continue
		}
		isAuto := p.namespaces[item.Namespace][contract.WrapKey] == contract.Auto
		e := p.effectOn(inject.Request{Pod: running, Namespace: item.Namespace, Auto: isAuto, Options: injection}, item.Metadata.Labels)
		if counts[e] == nil {
			counts[e] = map[string]int{}
		}
		counts[e][item.Namespace]++
	}

	for _, e := range []effect{unwrapped, refused, wrapped, toInstaller, toImageVolume} {
		if len(counts[e]) > 0 {
			lines = append(lines, describe(e, counts[e]))
		}
	}
	if len(lines) == 0 {
		return []string{"none is affected"}, nil
	}
	return lines, nil
}

func hasFinished(item kube.Item) bool {
	view, err := pod.DecodeObject[struct {
		Status struct {
			Phase corev1.PodPhase `json:"phase"`
		} `json:"status"`
	}](item.JSON)
	return err == nil && (view.Status.Phase == corev1.PodSucceeded || view.Status.Phase == corev1.PodFailed)
}

func (p *Plan) effectOn(request inject.Request, podLabels map[string]string) effect {
	namespaceLabels := p.namespaces[request.Namespace]
	wasSent := p.live.mutating != nil && register.Selects(p.live.mutating, namespaceLabels, podLabels)
	isSent := register.Selects(&p.Registration.Mutating, namespaceLabels, podLabels) &&
		(wasSent || !register.IsPlatformNamespace(request.Namespace))
	switch {
	case isSent && delivery.HasRunner(request.Pod):
		return p.deliveryEffect(request.Pod)
	case isSent:
		return admissionEffect(inject.Analyze(request))
	case wasSent && delivery.HasRunner(request.Pod):
		return unwrapped
	}
	return unaffected
}

func (p *Plan) deliveryEffect(running *pod.Pod) effect {
	_, mounted := delivery.RunnerImage(running)
	willMount := delivery.Options{Method: p.delivery}.MountsImage(running)
	for c := range running.Containers() {
		if wrap.Flags(c).FromImage { // only an installer can read an entrypoint
			willMount = false
		}
	}
	switch {
	case mounted == willMount:
		return unaffected
	case mounted:
		return toInstaller
	}
	return toImageVolume
}

func admissionEffect(a *inject.Analysis) effect {
	switch {
	case len(a.Diagnostics.Errors()) > 0:
		return refused
	case slices.ContainsFunc(a.Containers, (*inject.Container).HasRunner):
		return wrapped
	}
	return unaffected
}

// describe gives a line such as "3 in billing, shop: their replacements will be wrapped".
func describe(e effect, counts map[string]int) string {
	const maxListed = 10
	var total int
	var places []string
	for _, namespace := range slices.Sorted(maps.Keys(counts)) {
		total += counts[namespace]
		places = append(places, namespace)
	}
	if len(places) > maxListed {
		places = append(places[:maxListed], fmt.Sprintf("and %d more namespaces", len(places)-maxListed))
	}
	return fmt.Sprintf("%d in %s: their replacements %s", total, strings.Join(places, ", "), e)
}

package install

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject"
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

// readContents finds the objects to label, and how the running Pods' replacements will differ.
func (p *Plan) readContents(ctx context.Context, c kube.Client, injection inject.Options) error {
	contents, err := c.ReadContents(ctx, "")
	if err = cmp.Or(err, contents.Forbidden["Pod"]); err != nil {
		return err
	}
	a, err := analyze.New(contents.Objects, analyze.Options{Injection: injection, Selects: len(p.Registration.Selection) > 0})
	if err != nil {
		return err
	}
	p.unlabelled = slices.DeleteFunc(a.Unlabelled(), func(o *analyze.Object) bool { return !p.Registration.SelectsVolumesIn(a.LabelsOf(o.Namespace)) })
	if len(p.stages) > 0 {
		sent := func(w *analyze.Workload) bool {
			return p.live.mutating != nil && register.Selects(p.live.mutating, a.LabelsOf(w.Namespace), w.Pod.Labels())
		}
		sends := func(w *analyze.Workload) bool {
			isLeftOutByPlatform := register.IsPlatformNamespace(w.Namespace) && !sent(w)
			return !isLeftOutByPlatform && register.Selects(&p.Registration.Mutating, a.LabelsOf(w.Namespace), w.Pod.Labels())
		}
		p.effects = describeChanges(a.Changes(analyze.Registration{Sends: sends, Sent: sent, Delivery: p.delivery}))
	}
	return cmp.Or(contents.Forbidden[pod.KindSecret], contents.Forbidden[pod.KindConfigMap])
}

var effectPhrases = [...]string{
	analyze.Unwrapped:     "will no longer be wrapped, and will get references as text",
	analyze.Denied:        "will be refused; keyferry check says why",
	analyze.Refused:       "will not start; keyferry check says why",
	analyze.LeftAsText:    "will get a reference as text; keyferry check says why",
	analyze.Resolved:      "will read a secret that they do not read now, and need its grant",
	analyze.Wrapped:       "will be wrapped",
	analyze.ToInstaller:   "will get the installer in place of an image volume",
	analyze.ToImageVolume: "will get an image volume in place of the installer",
}

// describeChanges gives a line such as "3 in billing, shop: their replacements will be wrapped" for each effect, the worst first.
func describeChanges(changes []analyze.Change) (lines []string) {
	const maxListed = 10
	for effect, phrase := range effectPhrases {
		pods, namespaces := map[*analyze.Workload]bool{}, map[string]bool{}
		for _, c := range changes {
			hasFinished := c.Pod.Phase == corev1.PodSucceeded || c.Pod.Phase == corev1.PodFailed
			if c.Effect == analyze.Effect(effect) && !hasFinished {
				pods[c.Pod], namespaces[c.Pod.Namespace] = true, true
			}
		}
		places := slices.Sorted(maps.Keys(namespaces))
		if len(places) > maxListed {
			places = append(places[:maxListed], fmt.Sprintf("and %d more namespaces", len(places)-maxListed))
		}
		if len(pods) > 0 {
			lines = append(lines, fmt.Sprintf("%d in %s: their replacements %s", len(pods), strings.Join(places, ", "), phrase))
		}
	}
	if lines == nil {
		return []string{"none is affected"}
	}
	return lines
}

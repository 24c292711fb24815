package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/analyze/inventory"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
)

// storedReferences is what check says of the references in a cluster's Secrets and ConfigMaps.
type storedReferences struct {
	unresolved []analyze.Finding
	isAuto     map[string]bool // by namespace
}

// contents are the objects of the namespaces that doctor is asked about.
type contents struct {
	labels map[string]map[string]string // of each namespace
	items  []kube.Item                  // Secrets, ConfigMaps and Pods
}

func (e *exam) readContents(ctx context.Context, c kube.Client) (contents, error) {
	kinds, namespace := []string{pod.KindSecret, pod.KindConfigMap, "Pod"}, e.Namespace
	if e.AllNamespaces {
		kinds, namespace = slices.Insert(kinds, 0, "Namespace"), ""
	}
	all := contents{labels: map[string]map[string]string{e.Namespace: e.namespaceLabels}}
	for _, kind := range kinds {
		items, err := c.List(ctx, namespace, kind)
		if err != nil && !apierrors.IsForbidden(err) {
			return all, err
		}
		for _, item := range items {
			if kind == "Namespace" {
				all.labels[item.Name] = item.Metadata.Labels
			} else {
				all.items = append(all.items, item)
			}
		}
	}
	return all, nil
}

func (c contents) isAuto(namespace string) bool {
	return c.labels[namespace][contract.WrapKey] == contract.Auto
}

// check returns what keyferry check says of the items that are wanted.
func (c contents) check(ctx context.Context, o analyze.Options, wanted func(kube.Item) bool) ([]analyze.Finding, error) {
	var all []*objects.Object
	for _, item := range c.items {
		if wanted(item) {
			all = append(all, item.Object)
		}
	}
	report, err := analyze.Check(ctx, all, o)
	if err != nil {
		return nil, err
	}
	return report.Findings, nil
}

// examineContents runs check on the live objects. It reads the Pods too, because their own annotations may get a reference resolved.
func (e *exam) examineContents(ctx context.Context, c kube.Client) error {
	all, err := e.readContents(ctx, c)
	if err != nil {
		return err
	}
	now, err := all.check(ctx, analyze.Options{AllowSkipped: true, Injection: e.Injection}, func(kube.Item) bool { return true })
	if err != nil {
		return err
	}
	isSent := map[string]bool{}   // the pipelines' Pods that the registration selects
	isExempt := map[string]bool{} // from the guard
	for _, item := range all.items {
		name, labels := item.Namespace+"/"+item.String(), item.Metadata.Labels
		isSent[name] = item.Kind == "Pod" && e.Injection.IsPipeline(labels) && e.sends(all.labels[item.Namespace], labels)
		e.sawPipeline = e.sawPipeline || isSent[name]
		isExempt[name] = item.Metadata.Annotations[contract.GuardKey] == contract.GuardOff
		isUnlabelled := item.Kind != "Pod" && all.isAuto(item.Namespace) && labels[contract.ReferencesLabel] == ""
		if e.missingSelection != nil && isUnlabelled && inventory.HoldsReference(item.Object) {
			e.unlabelled = append(e.unlabelled, name)
		}
	}
	e.unnamed, e.stored = findUnnamed(now, isSent), findStored(now, all, isExempt)
	if e.sources, err = examineSources(ctx, c, all); err != nil {
		return err
	}
	e.changes, err = e.findChanges(ctx, all, now)
	return err
}

func findStored(findings []analyze.Finding, all contents, isExempt map[string]bool) *storedReferences {
	var stored *storedReferences
	for _, f := range findings {
		object, _, _ := strings.Cut(sourceOf(f), ",")
		if f.Source == "" || f.Syncs != "" || isExempt[object] || all.labels[f.Namespace][contract.GuardKey] == contract.GuardOff {
			continue
		}
		stored = cmp.Or(stored, &storedReferences{isAuto: map[string]bool{}})
		stored.isAuto[f.Namespace] = all.isAuto(f.Namespace)
		// In an auto namespace, a key that no Pod takes yet will be resolved when one does.
		if f.Status == diag.Error && (f.Code != diag.ReferenceUnused || !all.isAuto(f.Namespace)) {
			stored.unresolved = append(stored.unresolved, f)
		}
	}
	return stored
}

// sourceOf returns where a finding's reference is written: shop/Secret/redis, key password.
func sourceOf(f analyze.Finding) string {
	if f.Container == "" {
		return f.Namespace + "/" + f.Object + ", " + f.Source
	}
	return f.Namespace + "/" + f.Source
}

func (e *exam) resolvesStored() *Result {
	switch {
	case e.stored == nil:
		return nil
	case len(e.stored.unresolved) == 0:
		return ok()
	}
	var places []string
	for _, f := range e.stored.unresolved {
		places = append(places, sourceOf(f))
	}
	// The fix is for the first of them that the label would help, or else for the first.
	needsLabel := func(f analyze.Finding) bool {
		return !e.stored.isAuto[f.Namespace] && (f.Code == diag.ReferenceUnused || f.Code == diag.NotWrapped)
	}
	first := e.stored.unresolved[max(0, slices.IndexFunc(e.stored.unresolved, needsLabel))]
	code, fix := first.Code, first.Namespace+"/"+first.Object+": "+first.Fix
	switch {
	case needsLabel(first):
		code = diag.NamespaceNotLabelled
		fix = fmt.Sprintf("label namespace %s with %s=%s and recreate its Pods, or annotate an object that is meant to be so with %s: %q",
			first.Namespace, contract.WrapKey, contract.Auto, contract.GuardKey, contract.GuardOff)
	case code == diag.NotWrapped || slices.Contains(e.changes[nowResolved], placeOf(first)):
		fix = "recreate " + first.Object + " in " + first.Namespace + ", which was made before Keyferry could resolve this"
	}
	fix += ". For each use and its fix:\nkubectl get pods,secrets,configmaps -n " + first.Namespace + " -o yaml | keyferry check -f -"
	return fail(code, "an app gets, or will get, the text of a reference from these\n"+listed(places), fix)
}

// listed returns the first few places in order, one to a line.
func listed(places []string) string { return listedUpTo(20, places) }

func listedUpTo(maxListed int, places []string) string {
	places = slices.Compact(slices.Sorted(slices.Values(places)))
	if len(places) > maxListed {
		places = append(places[:maxListed], fmt.Sprintf("and %d more", len(places)-maxListed))
	}
	for i, place := range places {
		places[i] = diag.Printable(place)
	}
	return strings.Join(places, "\n")
}

package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keyferry/keyferry/internal/cli/check"
	"github.com/keyferry/keyferry/internal/cli/kube"
	"github.com/keyferry/keyferry/internal/cli/objects"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
)

// storedReferences is what check says of the references in a cluster's Secrets and ConfigMaps.
type storedReferences struct {
	unresolved []check.Finding
}

// findStored runs check on the live objects. It reads the Pods too, because their own annotations may get a reference resolved.
func (e *exam) findStored(ctx context.Context, c kube.Client) (*storedReferences, error) {
	kinds, namespace := []string{pod.KindSecret, pod.KindConfigMap, "Pod"}, e.Namespace
	if e.AllNamespaces {
		kinds, namespace = slices.Insert(kinds, 0, "Namespace"), ""
	}
	var all []*objects.Object
	labels := map[string]map[string]string{e.Namespace: e.namespaceLabels}
	isSent := map[string]bool{} // the pipelines' Pods that the registration selects
	for _, kind := range kinds {
		items, err := c.List(ctx, namespace, kind)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		for _, item := range items {
			isPipeline := kind == "Pod" && e.Injection.IsPipeline(item.Metadata.Labels)
			if isPipeline && e.sends(labels[item.Namespace], item.Metadata.Labels) {
				isSent[item.Namespace+"/"+item.String()] = true
			}
			if kind == "Namespace" {
				labels[item.Name] = item.Metadata.Labels
			} else if kind == "Pod" || item.Metadata.Annotations[contract.GuardKey] != contract.GuardOff {
				all = append(all, item.Object)
			}
		}
	}
	report, err := check.Check(ctx, all, check.Options{AllowSkipped: true, Injection: e.Injection})
	if err != nil {
		return nil, err
	}
	e.sawPipeline, e.unnamed = len(isSent) > 0, findUnnamed(report.Findings, isSent)

	findings := slices.DeleteFunc(report.Findings, func(f check.Finding) bool {
		return f.Source == "" || labels[f.Namespace][contract.GuardKey] == contract.GuardOff
	})
	if len(findings) == 0 {
		return nil, nil
	}
	return &storedReferences{slices.DeleteFunc(findings, func(f check.Finding) bool {
		// In an auto namespace, a key that no Pod takes yet will be resolved when one does.
		return f.Status != diag.Error || f.Code == diag.ReferenceUnused && labels[f.Namespace][contract.WrapKey] == contract.Auto
	})}, nil
}

func (e *exam) resolvesStored() *Result {
	switch {
	case e.stored == nil:
		return nil
	case len(e.stored.unresolved) == 0:
		return ok()
	}
	var places []string
	code := diag.NamespaceNotLabelled
	for _, f := range e.stored.unresolved {
		place := f.Source
		if f.Container == "" {
			place = f.Object + ", " + place
		}
		places = append(places, f.Namespace+"/"+place)
		if f.Code != diag.ReferenceUnused && f.Code != diag.NotWrapped {
			code = f.Code
		}
	}
	fix := fmt.Sprintf("label the namespace %s=%s and recreate its Pods, or annotate an object that is meant to be so with %s: %q. "+
		"For each use and its fix:\nkubectl get pods,secrets,configmaps -n %s -o yaml | keyferry check -f -",
		contract.WrapKey, contract.Auto, contract.GuardKey, contract.GuardOff, e.stored.unresolved[0].Namespace)
	return fail(code, "an app gets, or will get, the text of a reference from these\n"+listed(places), fix)
}

// listed returns the first few places in order, one to a line.
func listed(places []string) string {
	const maxListed = 20
	places = slices.Compact(slices.Sorted(slices.Values(places)))
	if len(places) > maxListed {
		places = append(places[:maxListed], fmt.Sprintf("and %d more", len(places)-maxListed))
	}
	for i, place := range places {
		places[i] = diag.Printable(place)
	}
	return strings.Join(places, "\n")
}

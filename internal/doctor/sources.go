package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/sync"
	"github.com/keyferry/keyferry/internal/sync/synced"
)

// sourceStates has a line for each source of keyferry sync that is not well.
type sourceStates struct {
	unsynced  []string
	failing   []string // their Secrets are in place, and may be old
	namespace string   // of one of them
}

// examineSources returns nil if there is no source.
func examineSources(ctx context.Context, c kube.Client, all contents) (states *sourceStates, err error) {
	secrets := map[string]*corev1.Secret{} // the sources, and those that were written for one
	for _, item := range all.items {
		if item.Kind != pod.KindSecret {
			continue
		}
		secret, err := pod.DecodeObject[corev1.Secret](item.JSON)
		if err != nil {
			return nil, item.Errorf("%w", err)
		}
		if synced.IsSource(secret.Annotations) || synced.IsWritten(secret) {
			secrets[item.Namespace+"/"+item.Name] = secret
		}
	}
	failures := map[string]map[types.UID]string{} // by namespace
	for name, source := range secrets {
		if !synced.IsSource(source.Annotations) {
			continue
		}
		if failures[source.Namespace] == nil {
			failures[source.Namespace] = sync.Failures(ctx, c, source.Namespace)
		}
		states = cmp.Or(states, &sourceStates{})
		failure := firstFault(failures[source.Namespace][source.UID])
		if lack := lackOf(synced.Read(source), secrets[source.Namespace+"/"+synced.TargetOf(source)]); lack != "" {
			states.unsynced, states.namespace = append(states.unsynced, name+": "+cmp.Or(failure, lack)), source.Namespace
		} else if failure != "" {
			states.failing, states.namespace = append(states.failing, name+": "+failure), cmp.Or(states.namespace, source.Namespace)
		}
	}
	return states, nil
}

// firstFault passes over the heading that a message of several has.
func firstFault(message string) string {
	line, rest, _ := strings.Cut(message, "\n")
	if strings.HasSuffix(line, " faults:") {
		line, _, _ = strings.Cut(strings.TrimPrefix(rest, "- "), "\n")
	}
	return line
}

// lackOf says how a source's Secret falls short of it, as far as that shows without reading a secret.
func lackOf(source *synced.Source, target *corev1.Secret) string {
	if problems := slices.Concat(source.Problems, source.Rivals(target, nil)); problems != nil {
		return problems[0].Located()
	}
	if target == nil {
		return "Secret " + synced.TargetOf(source.Secret) + " has not been written for it"
	}
	if keys := source.MissingKeys(target); keys != nil {
		return "Secret " + target.Name + " lacks " + strings.Join(keys, ", ")
	}
	return ""
}

func (e *exam) sourcesAreSynced() *Result {
	fix := fmt.Sprintf("keyferry sync -n %s says why, or syncs it once; "+
		"to keep it synced, add the namespace to the chart's sync.namespaces",
		e.sources.namespace)
	switch {
	case e.sources.unsynced != nil:
		return fail(diag.NotSynced, "these sources are not synced\n"+listed(append(e.sources.unsynced, e.sources.failing...)), fix)
	case e.sources.failing != nil:
		return warn(diag.NotSynced, "the last sync of these has failed, so their Secrets may be old\n"+listed(e.sources.failing), fix)
	}
	return ok()
}

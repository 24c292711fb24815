package analyze

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/analyze/inventory"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/sync/synced"
)

// A secretName is a Secret's namespace and name.
type secretName struct{ namespace, name string }

// secrets are the manifests' Secrets, as far as keyferry sync is concerned.
type secrets struct {
	byName  map[secretName]*corev1.Secret
	sources []*synced.Source
}

func readSecrets(all []*objects.Object, namespace string) (secrets, error) {
	s := secrets{byName: map[secretName]*corev1.Secret{}}
	err := objects.Each(all, pod.KindSecret, func(_ *objects.Object, secret *corev1.Secret) {
		data := map[string][]byte{}
		maps.Copy(data, secret.Data)
		for key, value := range secret.StringData {
			data[key] = []byte(value)
		}
		secret.Namespace, secret.Type = cmp.Or(secret.Namespace, namespace), cmp.Or(secret.Type, corev1.SecretTypeOpaque)
		secret.Data, secret.StringData = nil, nil
		if s.byName[secretName{secret.Namespace, secret.Name}] = secret; synced.IsSource(secret.Annotations) {
			secret.Data = data
			s.sources = append(s.sources, synced.Read(secret))
		}
	})
	return s, err
}

// of returns nil for a ConfigMap.
func (s secrets) of(source *inventory.Source) *corev1.Secret {
	if source.Kind != pod.KindSecret {
		return nil
	}
	return s.byName[secretName{source.Namespace, source.Name}]
}

// findings returns a verdict on each reference of each source, and on what else keyferry sync would refuse.
func (s secrets) findings() (findings []Finding) {
	naming := map[secretName][]string{}
	for _, source := range s.sources {
		target := secretName{source.Namespace, synced.TargetOf(source.Secret)}
		naming[target] = append(naming[target], source.Name)
	}
	for _, source := range s.sources {
		target := secretName{source.Namespace, synced.TargetOf(source.Secret)}
		about := Finding{Namespace: source.Namespace, Object: "Secret/" + source.Name, Syncs: target.name}
		problems := source.Problems
		if problems == nil {
			others := slices.DeleteFunc(slices.Clone(naming[target]), func(name string) bool { return name == source.Name })
			problems = source.Rivals(s.byName[target], others)
		}
		for _, d := range problems {
			d.Cause = "keyferry sync refuses it: " + d.Located()
			findings = append(findings, about.with(d))
		}
		for _, use := range source.Plan.Uses() {
			if use.Problem != nil || problems != nil {
				continue
			}
			verdict, isRisky := use.Risk()
			if !isRisky {
				verdict = doubt(use.Reference)
			}
			f := about.with(verdict)
			f.Source, f.Reference = "key "+synced.KeyOf(use.At), use.Secret.String()
			findings = append(findings, f)
		}
	}
	return findings
}

// sourceFor returns a source to start from, for a Secret whose references are read through the API. It shows no other value.
func sourceFor(s *inventory.Source, secret *corev1.Secret) string {
	source := corev1.Secret{Type: secret.Type}
	source.Annotations = map[string]string{contract.SyncAnnotation: s.Name}
	if reference.Is(s.Data[corev1.DockerConfigJsonKey]) { // the API server wants JSON in a source of that type
		source.Type, source.Annotations[contract.SyncTypeAnnotation] = corev1.SecretTypeOpaque, string(secret.Type)
	}
	if labels := synced.Inherited(secret.Labels); len(labels) > 0 { // on the source, they would bring its readers too
		text, _ := json.Marshal(labels)
		source.Annotations[contract.SyncLabelsAnnotation] = string(text)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "  apiVersion: v1\n  kind: Secret\n  type: %q\n  metadata:\n    name: %q\n    annotations:",
		source.Type, s.Name+"-source")
	for _, key := range slices.Sorted(maps.Keys(source.Annotations)) {
		fmt.Fprintf(&b, "\n      %s: %q", key, source.Annotations[key])
	}
	b.WriteString("\n  stringData:")
	for _, key := range slices.Sorted(maps.Keys(s.Data)) {
		if _, err := reference.Parse(s.Data[key]); err == nil {
			fmt.Fprintf(&b, "\n    %q: %q", key, strings.TrimSpace(s.Data[key]))
		} else {
			fmt.Fprintf(&b, "\n    # copy %q here", key)
		}
	}
	return b.String()
}

package analyze

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/sync/synced"
)

// A Source is a Secret that asks keyferry sync for another. Its Problems include a conflict over that Secret.
type Source struct {
	*synced.Source
	// Target is the Secret that it asks for, or nil if the input lacks that.
	Target *corev1.Secret
}

func (o *Object) asSecret() *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: o.ObjectMeta, Type: o.secretType, Data: map[string][]byte{}}
	for key, value := range o.data {
		secret.Data[key] = []byte(value)
	}
	return secret
}

func targetOf(s *Source) objectName {
	return objectName{pod.Object{Kind: pod.KindSecret, Name: synced.TargetOf(s.Secret)}, s.Namespace}
}

func (a *Analysis) readSources() {
	naming := map[objectName][]string{} // the sources that ask for each Secret
	for _, o := range a.Objects {
		if o.isSource() {
			s := &Source{Source: synced.Read(o.asSecret())}
			a.Sources = append(a.Sources, s)
			naming[targetOf(s)] = append(naming[targetOf(s)], s.Name)
		}
	}
	for _, s := range a.Sources {
		if target := a.byName[targetOf(s)]; target != nil {
			s.Target = target.asSecret()
		}
		if s.Problems == nil {
			s.Problems = s.Rivals(s.Target, naming[targetOf(s)])
		}
	}
}

// findings returns a verdict on each reference of the source, or else what keyferry sync would refuse it for.
func (s *Source) findings() (findings []Finding) {
	about := Finding{Namespace: s.Namespace, Object: "Secret/" + s.Name, Syncs: synced.TargetOf(s.Secret)}
	for _, d := range s.Problems {
		d.Cause = "keyferry sync refuses it: " + d.Located()
		findings = append(findings, about.with(d))
	}
	if findings != nil {
		return findings
	}
	for _, use := range s.Plan.Uses() {
		verdict, isRisky := use.Risk()
		if !isRisky {
			verdict = doubt(use.Reference)
		}
		f := about.with(verdict)
		f.Written, f.Reference = "key "+synced.KeyOf(use.At), use.Secret.String()
		findings = append(findings, f)
	}
	return findings
}

// sourceFor returns a source to start from, for a Secret whose references are read through the API. It shows no other value.
func sourceFor(s *Object) string {
	source := corev1.Secret{Type: s.secretType}
	source.Annotations = map[string]string{contract.SyncAnnotation: s.Name}
	if reference.Is(s.data[corev1.DockerConfigJsonKey]) { // the API server wants JSON in a source of that type
		source.Type, source.Annotations[contract.SyncTypeAnnotation] = corev1.SecretTypeOpaque, string(s.secretType)
	}
	if labels := synced.Inherited(s.Labels); len(labels) > 0 { // on the source, they would bring its readers too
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
	for _, key := range slices.Sorted(maps.Keys(s.data)) {
		if _, err := reference.Parse(s.data[key]); err == nil {
			fmt.Fprintf(&b, "\n    %q: %q", key, strings.TrimSpace(s.data[key]))
		} else {
			fmt.Fprintf(&b, "\n    # copy %q here", key)
		}
	}
	return b.String()
}

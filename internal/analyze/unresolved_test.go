package analyze

import (
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/objects"
)

func analyzed(t *testing.T, o Options, manifest string) *Analysis {
	t.Helper()
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {key: "sm://p/key"}}`
	documents, err := objects.Read([]string{"-"}, strings.NewReader(secret+"\n---\n"+manifest))
	if err != nil {
		t.Fatal(err)
	}
	a, err := New(objects.In(documents), o)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestNoDenialIsPredictedForAPodThatMeetsNone(t *testing.T) {
	for name, manifest := range map[string]string{
		"a system namespace": `{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: kube-system}, spec: {
  volumes: [{name: keys, secret: {secretName: app, defaultMode: 256}}],
  containers: [{name: a, command: [a], volumeMounts: [{name: keys, mountPath: /keys}]}]}}`,
		"format 7, and older than the label": `{apiVersion: v1, kind: Pod, metadata: {name: a}, status: {phase: Running}, spec: {
  volumes: [{name: keyferry-bin, image: {reference: runner}}, {name: keyferry-run, emptyDir: {}}],
  containers: [{name: b, command: [b], envFrom: [{secretRef: {name: app}}]},
    {name: a, command: [/keyferry/bin/keyferry-runner, exec, --container=a, --format=7, --, a],
     volumeMounts: [{name: keyferry-bin, mountPath: /keyferry/bin}, {name: keyferry-run, mountPath: /keyferry/run, subPath: a}]}]}}`,
	} {
		findings := analyzed(t, Options{Auto: true, HasPolicies: true}, manifest).Findings()
		if len(findings) != 1 || findings[0].Reference != "sm://p/key" || strings.Contains(findings[0].Problem, "denies") {
			t.Errorf("%s: %+v", name, findings)
		}
	}
}

// doctor -A may be allowed to list Pods, and not Namespaces.
func TestALabelIsLostOnlyIfTheNamespaceIsKnown(t *testing.T) {
	const running = `{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {keyferry/resolved: "true"}}, status: {phase: Running},
  spec: {containers: [{name: a, envFrom: [{secretRef: {name: app}}]}]}}`
	for known, want := range map[string]bool{"shop": true, "other": false} {
		a := analyzed(t, Options{Namespace: "shop", Namespaces: map[string]map[string]string{known: nil}}, running)
		if got := a.Workloads[0].HasLostLabel(); got != want {
			t.Errorf("with the labels of %s: %t", known, got)
		}
	}
}

package doctor

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/register"
)

func released(t *testing.T) *exam {
	data, err := os.ReadFile("testdata/released.yaml")
	if err != nil {
		t.Fatal(err)
	}
	configurations := make([]register.Configuration, 2)
	for i, document := range strings.Split(string(data), "\n---\n") {
		if err := yaml.Unmarshal([]byte(document), &configurations[i]); err != nil {
			t.Fatal(err)
		}
	}
	return &exam{mutating: &configurations[0], validating: &configurations[1]}
}

// test/apiserver has a real API server record the field managers.
func TestAnotherReleasesRegistrationIsOutdatedAndNotChanged(t *testing.T) {
	exclude := func(namespace string) func(*register.Configuration) {
		return func(c *register.Configuration) {
			excluded := &c.Webhooks[0].NamespaceSelector.MatchExpressions[0]
			excluded.Values = append(excluded.Values, namespace)
		}
	}
	for _, c := range []struct {
		name   string
		change func(*register.Configuration)
		owns   string // the field of a webhook that another manager wrote
		status diag.Severity
		code   diag.Code
	}{
		{"untouched", func(*register.Configuration) {}, "", diag.Warning, diag.RegistrationOutdated},
		{"a CA injector", func(c *register.Configuration) { c.Webhooks[0].ClientConfig.CABundle = []byte("CA") },
			`"f:clientConfig":{"f:caBundle":{}}`, diag.Warning, diag.RegistrationOutdated},
		{"the platform", exclude("gke-managed-system"), `"f:namespaceSelector":{}`, diag.Warning, diag.RegistrationChanged},
		{"narrowed", exclude("payments"), `"f:namespaceSelector":{}`, diag.Error, diag.RegistrationChanged},
		{"a condition", func(c *register.Configuration) { c.Webhooks[0].MatchConditions[0].Expression = "false" },
			`"f:matchConditions":{}`, diag.Error, diag.RegistrationChanged},
		{"one more webhook", func(c *register.Configuration) { c.Webhooks = append(c.Webhooks, webhook{Name: "added"}) },
			`"f:name":{}`, diag.Error, diag.RegistrationChanged},
	} {
		for _, clientSide := range []bool{false, true} {
			e := released(t)
			if clientSide {
				for _, stored := range e.configurations() {
					applied, _ := json.Marshal(stored)
					stored.Annotations[corev1.LastAppliedConfigAnnotation] = string(applied)
				}
			}
			c.change(e.mutating)
			if c.owns != "" {
				fields := &metav1.FieldsV1{}
				fields.SetRawBytes([]byte(`{"f:webhooks":{"k:{}":{` + c.owns + `}}}`))
				e.mutating.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "other", FieldsV1: fields}}
			}
			if got := e.unchanged(); got.Status != c.status || got.Code != c.code {
				t.Errorf("%s, client-side: %t: %s %s; want %s %s", c.name, clientSide, got.Status, got.Code, c.status, c.code)
			}
		}
	}
}

func TestAutopilotsRewriteIsNotDrift(t *testing.T) {
	for _, c := range []struct {
		excluded []string // in place of the three that we leave out
		want     diag.Severity
	}{
		{[]string{"kube-system", "kube-public", "kube-node-lease"}, diag.OK},
		{[]string{"kube-system", "kube-public", "kube-node-lease", "gke-managed-system"}, diag.OK},
		{[]string{"kube-system", "kube-public", "kube-node-lease", "kube-prometheus"}, diag.Error},
		{[]string{"kube-system", "kube-node-lease"}, diag.Error},
	} {
		e := healthy(t)
		e.platform.Autopilot = true
		selector := e.mutating.Webhooks[0].NamespaceSelector
		selector.MatchExpressions[0].Values = c.excluded
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"kube-system", "gke-gmp-system"},
		})
		if got := e.unchanged(); got.Status != c.want {
			t.Errorf("%s: %+v; want %s", c.excluded, got, c.want)
		}
	}
}

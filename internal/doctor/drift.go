package doctor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/register"
)

// unchanged looks for a controller or a person who rewrote the registration. The API server itself never does.
func (e *exam) unchanged() *Result {
	var changes string
	var compared, serious, outdated bool
	for _, stored := range e.configurations() {
		applied, rebuilt := register.LastApplied(stored), register.Rebuild(stored)
		if rebuilt != nil && rebuilt.Annotations[register.DigestAnnotation] != stored.Annotations[register.DigestAnnotation] {
			outdated = outdated || diffWebhooks(rebuilt.Webhooks, stored.Webhooks) != ""
			rebuilt.Webhooks = undoOthers(stored, rebuilt.Webhooks)
		}
		if writer := writers(stored, "url", "service"); writer != "" && applied == nil && rebuilt != nil {
			changes += fmt.Sprintf("the address in the %s was changed by field manager %s\n", stored.Kind, writer)
			serious = true
		}
		applied = cmp.Or(applied, rebuilt)
		if applied == nil {
			continue
		}
		compared = true
		diff := diffWebhooks(applied.Webhooks, stored.Webhooks)
		drift := diffWebhooks(applied.Webhooks, withoutPlatformExclusions(stored.Webhooks, applied.Webhooks))
		if e.platform.Autopilot { // it does that to every webhook
			diff = drift
		}
		if diff != "" {
			writer := cmp.Or(writers(stored, "webhooks"), "unknown (it only removed things)")
			changes += fmt.Sprintf("the %s was changed; its webhooks were last written by field manager %s:\n%s", stored.Kind, writer, diff)
			serious = serious || drift != ""
		}
	}
	switch {
	case serious:
		return fail(diag.RegistrationChanged, changes, e.fixRegister(withURL)+"\n"+
			"if the change comes back, have that manager leave it alone, or put the change in your own manifest")
	case changes != "":
		return warn(diag.RegistrationChanged, changes, "none is needed: the platform has left out its own namespaces")
	case outdated:
		return warn(diag.RegistrationOutdated,
			"another release of Keyferry wrote it; it keeps working, but may lack what this release adds", e.fixRegister())
	case !compared:
		return nil
	}
	return ok()
}

// undoOthers estimates what another release applied: the stored webhooks, with ours for each field that another manager owns.
func undoOthers(stored *register.Configuration, ours []webhook) (applied []webhook) {
	for _, w := range stored.DeepCopy().Webhooks {
		our := cmp.Or(register.Named(ours, w.Name), &webhook{})
		for field, value := range reflect.ValueOf(&w).Elem().Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if writers(stored, name) != "" {
				value.Set(reflect.ValueOf(*our).FieldByIndex(field.Index))
			}
		}
		applied = append(applied, w)
	}
	return applied
}

// withoutPlatformExclusions returns the stored webhooks, less the platform's own namespaces wherever it has added them to a selector.
func withoutPlatformExclusions(stored, applied []webhook) (webhooks []webhook) {
	for _, w := range stored {
		ours := register.Named(applied, w.Name)
		if ours != nil && register.DiffersOnlyInPlatformNamespaces(ours.NamespaceSelector, w.NamespaceSelector) {
			w.NamespaceSelector = ours.NamespaceSelector
		}
		webhooks = append(webhooks, w)
	}
	return webhooks
}

func diffWebhooks(applied, stored []webhook) string {
	for i := range applied {
		if w := register.Named(stored, applied[i].Name); w != nil {
			fillDefaults(&applied[i], w)
		}
	}
	before, _ := json.Marshal(applied) // both were JSON a moment ago
	after, _ := json.Marshal(stored)
	diff, _ := objects.Diff("applied", "stored", before, after)
	return diff
}

// fillDefaults takes from the stored webhook what a manifest written by hand left to the API server, or to a CA injector.
func fillDefaults(applied, stored *webhook) {
	applied.FailurePolicy = cmp.Or(applied.FailurePolicy, stored.FailurePolicy)
	applied.MatchPolicy = cmp.Or(applied.MatchPolicy, stored.MatchPolicy)
	applied.ReinvocationPolicy = cmp.Or(applied.ReinvocationPolicy, stored.ReinvocationPolicy)
	applied.SideEffects = cmp.Or(applied.SideEffects, stored.SideEffects)
	applied.TimeoutSeconds = cmp.Or(applied.TimeoutSeconds, stored.TimeoutSeconds)
	for _, w := range []*webhook{applied, stored} { // an absent selector is an empty one
		w.NamespaceSelector = cmp.Or(w.NamespaceSelector, &metav1.LabelSelector{})
		w.ObjectSelector = cmp.Or(w.ObjectSelector, &metav1.LabelSelector{})
	}
	if applied.AdmissionReviewVersions == nil {
		applied.AdmissionReviewVersions = stored.AdmissionReviewVersions
	}
	if len(applied.ClientConfig.CABundle) == 0 {
		applied.ClientConfig.CABundle = stored.ClientConfig.CABundle
	}
	if a, s := applied.ClientConfig.Service, stored.ClientConfig.Service; a != nil && s != nil {
		a.Port = cmp.Or(a.Port, s.Port)
	}
	for i := range min(len(applied.Rules), len(stored.Rules)) {
		if stored.Rules[i].Scope != nil {
			applied.Rules[i].Scope = cmp.Or(applied.Rules[i].Scope, new(registrationv1.AllScopes))
		}
	}
}

// writers names the field managers that own one of the fields, except the manager that applied the object.
// A manager that only removes fields owns none.
func writers(stored *register.Configuration, fields ...string) string {
	var others []string
	for _, entry := range stored.ManagedFields {
		owns := func(field string) bool { return bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`)) }
		if !owns(register.OptionsAnnotation) && !owns(corev1.LastAppliedConfigAnnotation) && slices.ContainsFunc(fields, owns) {
			others = append(others, fmt.Sprintf("%q", entry.Manager))
		}
	}
	return strings.Join(others, " or ")
}

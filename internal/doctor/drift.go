package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/register"
)

// unchanged looks for a controller or a person who rewrote the registration. The API server itself never does.
// It makes no dry run, which would need the right to write the registration.
func (e *exam) unchanged() *Result {
	var changes string
	var compared, serious, outdated bool
	for _, stored := range e.configurations() {
		applied, rebuilt := register.LastApplied(stored), register.Rebuild(stored)
		if rebuilt != nil && rebuilt.Annotations[register.DigestAnnotation] != stored.Annotations[register.DigestAnnotation] {
			outdated = outdated || diffWebhooks(completed(rebuilt.Webhooks, stored), stored.Webhooks) != ""
			rebuilt.Webhooks = undoOthers(stored, rebuilt.Webhooks)
		}
		if writer := register.Writers(stored, "url", "service"); writer != "" && applied == nil && rebuilt != nil {
			changes += fmt.Sprintf("the address in the %s was changed by field manager %s\n", stored.Kind, writer)
			serious = true
		}
		applied = cmp.Or(applied, rebuilt)
		if applied == nil {
			continue
		}
		compared = true
		expected := completed(applied.Webhooks, stored)
		diff := diffWebhooks(expected, stored.Webhooks)
		drift := diffWebhooks(expected, register.WithoutPlatformExclusions(stored.Webhooks, expected))
		if e.platform.Autopilot { // it leaves its namespaces out of every webhook
			diff = drift
		}
		if diff != "" {
			writer := cmp.Or(register.Writers(stored, "webhooks"), "unknown (it only removed things)")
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
		register.EachField(&w, our, func(name string, value, ourValue reflect.Value) {
			if register.Writers(stored, name) != "" {
				value.Set(ourValue)
			}
		})
		applied = append(applied, w)
	}
	return applied
}

func diffWebhooks(applied, stored []webhook) string {
	before, _ := json.Marshal(applied) // both were JSON a moment ago
	after, _ := json.Marshal(stored)
	diff, _ := objects.Diff("applied", "stored", before, after)
	return diff
}

// completed returns a manifest's webhooks with what it has left to the API server, or to a CA injector.
// No manager writes a default, so an addition that has no other writer is one.
func completed(manifest []webhook, stored *register.Configuration) (webhooks []webhook) {
	for _, w := range manifest {
		register.EachField(&w, cmp.Or(register.Named(stored.Webhooks, w.Name), &w), func(name string, value, storedValue reflect.Value) {
			mayBeDefaulted := (value.IsZero() || name == "rules") && register.Writers(stored, name) == ""
			onlyAdds := equality.Semantic.DeepDerivative(value.Interface(), storedValue.Interface())
			if onlyAdds && (mayBeDefaulted || name == "clientConfig") {
				value.Set(storedValue)
			}
		})
		webhooks = append(webhooks, w)
	}
	return webhooks
}

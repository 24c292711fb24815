package install

import (
	"reflect"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/register"
)

// sayEdits names what was set by hand in the stored webhooks. No flag can keep it, so it is lost.
func (s *settings) sayEdits(l *live) {
	unedited, err := register.New(s.earlier)
	if err != nil { // nothing is stored, or nothing that we could have written
		return
	}
	edits := slices.Concat(findEdits(l.mutating, unedited.Mutating.Webhooks), findEdits(l.validating, unedited.Validating.Webhooks))
	if len(edits) > 0 {
		s.say("edits by hand", "dropped", strings.Join(edits, ", "))
	}
}

// findEdits looks only at the fields that no release has changed.
func findEdits(stored *register.Configuration, unedited []register.Webhook) (edits []string) {
	if stored == nil {
		return nil
	}
	for _, w := range stored.Webhooks {
		ours := register.Named(unedited, w.Name)
		if ours == nil {
			edits = append(edits, "the webhook "+w.Name)
			continue
		}
		for field, isSame := range map[string]bool{
			"namespaceSelector": register.DiffersOnlyInPlatformNamespaces(ours.NamespaceSelector, w.NamespaceSelector),
			"objectSelector":    isSameOrDefault(ours.ObjectSelector, w.ObjectSelector),
			"failurePolicy":     isSameOrDefault(ours.FailurePolicy, w.FailurePolicy),
			"timeoutSeconds":    isSameOrDefault(ours.TimeoutSeconds, w.TimeoutSeconds),
			"service":           isSameOrDefault(ours.ClientConfig.Service, w.ClientConfig.Service),
		} {
			if !isSame {
				edits = append(edits, field+" of "+w.Name)
			}
		}
	}
	slices.Sort(edits)
	return edits
}

func isSameOrDefault[T any](ours, stored *T) bool {
	return ours == nil || reflect.DeepEqual(ours, stored)
}

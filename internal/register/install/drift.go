package install

import (
	"context"
	"reflect"
	"slices"

	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/register"
)

// findEdits names what was set by hand in the stored webhooks. No flag can keep it, so it is lost.
// It compares them with a dry run of the registration for their own options.
func (l *live) findEdits(ctx context.Context, earlier register.Options) (edits []string) {
	r, err := register.New(earlier)
	if err != nil { // nothing is stored, or nothing that we could have written
		return nil
	}
	for _, generated := range []*register.Configuration{&r.Mutating, &r.Validating} {
		stored, _ := l.configuration(generated.Kind) // readLive has reported any error
		if stored == nil {
			continue
		}
		unedited, err := kube.Decode[register.Configuration](l.withContent(ctx, kube.Encode(generated)))
		if err == nil {
			isSameRelease := stored.Annotations[register.DigestAnnotation] == generated.Annotations[register.DigestAnnotation]
			edits = append(edits, editsOf(stored, unedited.Webhooks, isSameRelease)...)
		}
	}
	slices.Sort(edits)
	return edits
}

// byRelease are the fields of a webhook that differ between releases.
var byRelease = []string{"clientConfig", "matchConditions", "rules"}

func editsOf(stored *register.Configuration, unedited []register.Webhook, isSameRelease bool) (edits []string) {
	for _, w := range register.WithoutPlatformExclusions(stored.Webhooks, unedited) {
		ours := register.Named(unedited, w.Name)
		if ours == nil {
			edits = append(edits, "the webhook "+w.Name)
			continue
		}
		register.EachField(ours, &w, func(name string, ours, theirs reflect.Value) {
			mayBeTheReleases := !isSameRelease && slices.Contains(byRelease, name) && register.Writers(stored, name) == ""
			if !mayBeTheReleases && !reflect.DeepEqual(ours.Interface(), theirs.Interface()) {
				edits = append(edits, name+" of "+w.Name)
			}
		})
	}
	return edits
}

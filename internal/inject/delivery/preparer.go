package delivery

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// A preparer is the init container that creates a container's single-file copies, empty, before the kubelet mounts them.
// Only a file's owner can set its mode, so it runs the app's image as the app's user. That user may be known only to the image.

func preparerName(container string) string {
	name := contract.PreparerPrefix + container
	if len(name) <= validation.DNS1123LabelMaxLength {
		return name
	}
	digest := sha256.Sum256([]byte(container))
	return fmt.Sprintf("%.54s-%x", name, digest[:4])
}

func isPreparer(c *pod.Container) bool {
	if !strings.HasPrefix(c.Name, contract.PreparerPrefix) {
		return false
	}
	command := contract.PrepareCommand(nil)
	return len(c.Command) > len(command) && slices.Equal(c.Command[:len(command)], command)
}

// PreparerObstacles reports what keeps the Pod from getting the preparer that a container needs.
func PreparerObstacles(p *pod.Pod, c *wrap.Target) diag.List {
	if c.Placeholders() == nil {
		return nil
	}
	name := preparerName(c.Name)
	for other := range p.Containers() {
		if other.Name == name && !isPreparer(other) {
			return diag.List{nameTaken(other, "prepares files")}
		}
	}
	if _, err := pod.ParseResources(c.Resources, isBuiltIn); err != nil {
		return diag.List{diag.Errorf(diag.ObjectUnreadable, "%v", err).At(c.Location())}
	}
	return nil
}

// newPreparer returns nil if the container needs none.
func (plan *Plan) newPreparer(c Client) *pod.NewContainer {
	names := c.Placeholders()
	if names == nil {
		return nil
	}
	security, app := leastPrivilege(plan.Pod, c), &c.SecurityContext
	security.RunAsUser, security.RunAsGroup, security.RunAsNonRoot = app.RunAsUser, app.RunAsGroup, app.RunAsNonRoot
	resources, _ := plan.resourcesFor(c, nil) // PreparerObstacles has reported an error
	return &pod.NewContainer{
		Name: preparerName(c.Name), Image: c.Image, ImagePullPolicy: c.ImagePullPolicy, Command: contract.PrepareCommand(names),
		Resources: resources, SecurityContext: security, VolumeMounts: c.PlaceholderMounts(),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

// isCurrent reports whether the Pod's preparer does what wanted would. Other webhooks may have added to it.
func isCurrent(existing *pod.Container, wanted *pod.NewContainer) bool {
	has := map[[3]string]bool{}
	for _, m := range existing.VolumeMounts {
		has[[3]string{m.Name, m.MountPath, m.SubPath}] = true
	}
	return existing.Image == wanted.Image && slices.Equal(existing.Command, wanted.Command) &&
		reflect.DeepEqual(existing.SecurityContext.RunAsUser, wanted.SecurityContext.RunAsUser) &&
		!slices.ContainsFunc(wanted.VolumeMounts, func(m pod.MountItem) bool { return !has[[3]string{m.Name, m.MountPath, m.SubPath}] })
}

// placePreparers gives each container that needs one a current preparer, right after the installer if there is one.
func (plan *Plan) placePreparers(draft *pod.Draft) {
	existing := map[string]pod.InitItem{}
	for _, item := range draft.InitContainers {
		if c := item.Container(); c != nil && isPreparer(c) {
			existing[c.Name] = item
		}
	}
	var preparers []pod.InitItem
	placed := map[*pod.Container]bool{}
	for _, c := range plan.Clients {
		wanted := plan.newPreparer(c)
		old, had := existing[preparerName(c.Name)]
		if had {
			placed[old.Container()] = true
			delete(existing, preparerName(c.Name))
		}
		if had && (c.Kept || wanted != nil && isCurrent(old.Container(), wanted)) {
			plan.follow(draft, old.Container(), c)
			preparers = append(preparers, old)
		} else if wanted != nil {
			preparers = append(preparers, pod.NewInit(wanted))
		}
	}
	isPlaced := func(item pod.InitItem) bool { return placed[item.Container()] }
	first := max(0, slices.IndexFunc(draft.InitContainers, isPlaced))
	inits := slices.DeleteFunc(draft.InitContainers, isPlaced)
	at := 1 + slices.IndexFunc(inits, func(item pod.InitItem) bool { return item.Container() == nil || isInstaller(item.Container()) })
	if at == 0 && !plan.hasClientBefore(first) {
		at = first // another webhook's init containers stay first
	}
	draft.InitContainers = slices.Insert(inits, at, preparers...)
}

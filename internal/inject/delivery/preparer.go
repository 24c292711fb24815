package delivery

import (
	"crypto/sha256"
	"fmt"
	"maps"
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

// A preparer is the init container that creates single-file copies, empty, before the kubelet mounts them.
// Only a file's owner can set its mode, so it runs the app's image as the app's user. That user may be known only to the image.
// So one preparer serves the containers that have the same runAsUser, or have none and the same image. It is named after the first.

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
	command := contract.PrepareCommand()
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

// An owner is what the Pod tells of a container's user. Only one of its fields is set.
type owner struct {
	user  int64
	image string
}

func (plan *Plan) ownerOf(c Client) owner {
	if user := plan.Pod.UserOf(c.Container); user != nil {
		return owner{user: *user}
	}
	return owner{image: c.Image}
}

// newPreparer returns the preparer for containers that have the same owner.
func (plan *Plan) newPreparer(clients []Client) *pod.NewContainer {
	first := clients[0]
	var all []contract.Placeholders
	mounts := []pod.MountItem{{Name: contract.BinVolume, MountPath: contract.BinDir, ReadOnly: true}}
	for i, c := range clients {
		p := contract.Placeholders{Names: c.Placeholders()}
		if i > 0 {
			p.Container = c.Name
		}
		all, mounts = append(all, p), append(mounts, c.PlaceholderMounts(p.Root())...)
	}
	security, app := leastPrivilege(plan.Pod, first), &first.SecurityContext
	security.RunAsUser, security.RunAsGroup, security.RunAsNonRoot = app.RunAsUser, app.RunAsGroup, app.RunAsNonRoot
	resources, _ := plan.resourcesFor(first, nil) // PreparerObstacles has reported an error
	return &pod.NewContainer{
		Name: preparerName(first.Name), Image: first.Image, ImagePullPolicy: first.ImagePullPolicy,
		Command: contract.PrepareCommand(all...), Resources: resources, SecurityContext: security, VolumeMounts: mounts,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

// wantedPreparers returns each preparer by the name of its first container.
// It has nil for an existing one that must stay as it is, because it serves a container that we cannot wrap again.
func (plan *Plan) wantedPreparers(existing map[string]pod.InitItem) map[string]*pod.NewContainer {
	isKept := map[string]bool{}
	for _, c := range plan.Clients {
		if c.Kept {
			isKept[c.Name] = true
		}
	}
	wanted, isServed := map[string]*pod.NewContainer{}, maps.Clone(isKept)
	for _, c := range plan.Clients {
		old, had := existing[preparerName(c.Name)]
		if !had {
			continue
		}
		served := []string{c.Name}
		for _, p := range contract.ParsePrepare(old.Container().Command)[1:] {
			served = append(served, p.Container)
		}
		if slices.ContainsFunc(served, func(name string) bool { return isKept[name] }) {
			wanted[c.Name] = nil
			for _, name := range served {
				isServed[name] = true
			}
		}
	}

	byOwner := map[owner][]Client{}
	for _, c := range plan.Clients {
		if !isServed[c.Name] && c.Placeholders() != nil {
			byOwner[plan.ownerOf(c)] = append(byOwner[plan.ownerOf(c)], c)
		}
	}
	for _, clients := range byOwner {
		wanted[clients[0].Name] = plan.newPreparer(clients)
	}
	return wanted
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
	byFirst := plan.wantedPreparers(existing)
	for _, c := range plan.Clients {
		wanted, isFirst := byFirst[c.Name]
		old, had := existing[preparerName(c.Name)]
		if had {
			placed[old.Container()] = true
			delete(existing, preparerName(c.Name))
		}
		if had && isFirst && (wanted == nil || isCurrent(old.Container(), wanted)) {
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

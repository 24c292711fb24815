package inject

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
	command := contract.PrepareCommand(nil)
	return strings.HasPrefix(c.Name, contract.PreparerPrefix) && len(c.Command) > len(command) && slices.Equal(c.Command[:len(command)], command)
}

// placeholders returns the files that must exist before the container starts.
func (c *Container) placeholders() (names []string) {
	for n, copied := range c.Copies {
		if names = append(names, copied.nestedFiles...); copied.isFile {
			names = append(names, contract.CopyName(n))
		}
	}
	return names
}

func checkPreparer(p *pod.Pod, c *Container) diag.List {
	if c.placeholders() == nil {
		return nil
	}
	name := preparerName(c.Name)
	for other := range p.Containers() {
		if other.Name == name && !isPreparer(other) {
			return diag.List{diag.Errorf(diag.NameReserved, "Keyferry needs this name for the init container that prepares files").
				WithFix("rename the container").At(diag.Location{Container: name})}
		}
	}
	if _, err := pod.ParseResources(c.Resources, isBuiltIn); err != nil {
		return diag.List{diag.Errorf(diag.ObjectUnreadable, "%v", err).At(c.location())}
	}
	return nil
}

// newPreparer returns nil if the container needs none.
func (c *Container) newPreparer(req Request) *pod.NewContainer {
	names := c.placeholders()
	if names == nil {
		return nil
	}
	mounts := []pod.MountItem{
		{Name: contract.BinVolume, MountPath: contract.BinDir, ReadOnly: true},
		{Name: contract.RunVolume, MountPath: contract.RunDir, SubPath: c.Name},
	}
	// It looks at each source, because the kubelet mounts an empty directory for a key that is missing.
	for n, copied := range c.Copies {
		if mount := c.VolumeMounts[copied.Mount]; copied.isFile && mount.SubPathExpr == "" {
			mounts = append(mounts, pod.MountItem{Name: mount.Name, MountPath: contract.SourcePath(n), SubPath: mount.SubPath, ReadOnly: true})
		}
	}
	security := leastPrivilege(req.Pod, c)
	security.RunAsUser, security.RunAsGroup, security.RunAsNonRoot = c.SecurityContext.RunAsUser, c.SecurityContext.RunAsGroup, c.SecurityContext.RunAsNonRoot
	resources, _ := req.resourcesFor(c, nil) // checkPreparer has reported an error
	return &pod.NewContainer{
		Name: preparerName(c.Name), Image: c.Image, ImagePullPolicy: c.ImagePullPolicy, Command: contract.PrepareCommand(names),
		Resources: resources, SecurityContext: security, VolumeMounts: mounts,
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
func (a *Analysis) placePreparers(draft *pod.Draft) {
	existing := map[string]pod.InitItem{}
	for _, item := range draft.InitContainers {
		if c := item.Container(); c != nil && isPreparer(c) {
			existing[c.Name] = item
		}
	}
	var preparers []pod.InitItem
	placed := map[*pod.Container]bool{}
	for _, c := range a.Containers {
		if !c.HasRunner() || len(c.Copies)+len(existing) == 0 {
			continue
		}
		old, had := existing[preparerName(c.Name)]
		if had {
			placed[old.Container()] = true
			delete(existing, preparerName(c.Name))
		}
		if wanted := c.newPreparer(a.request); had && (c.Decision == Keep || wanted != nil && isCurrent(old.Container(), wanted)) {
			if resources, err := a.request.resourcesFor(c, old.Container()); err == nil {
				setResources(draft, old.Container(), resources)
			}
			setSeccompProfile(draft, old.Container(), leastPrivilege(a.request.Pod, c).SeccompProfile)
			preparers = append(preparers, old)
		} else if wanted != nil {
			preparers = append(preparers, pod.NewInit(wanted))
		}
	}
	isPlaced := func(item pod.InitItem) bool { return placed[item.Container()] }
	first := max(0, slices.IndexFunc(draft.InitContainers, isPlaced))
	inits := slices.DeleteFunc(draft.InitContainers, isPlaced)
	at := 1 + slices.IndexFunc(inits, func(item pod.InitItem) bool { return item.Container() == nil || isInstaller(item.Container()) })
	if at == 0 && !slices.ContainsFunc(a.Containers[:first], (*Container).HasRunner) {
		at = first // another webhook's init containers stay first
	}
	draft.InitContainers = slices.Insert(inits, at, preparers...)
}

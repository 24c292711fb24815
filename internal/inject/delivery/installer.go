package delivery

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

const (
	// imageUser is the USER of the Keyferry image.
	imageUser = 65532

	// A disk emptyDir that is not listed here keeps the cluster autoscaler from draining the node.
	safeToEvictAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
)

// isInstaller looks at what the container does, because its name alone could be the author's.
// It may have any image, since the Pod may come from another release.
func isInstaller(c *pod.Container) bool {
	return c.Name == contract.InstallerName && slices.Equal(c.Command, contract.InstallCommand()) &&
		slices.ContainsFunc(c.VolumeMounts, wrap.IsBinMount)
}

func installerOf(p *pod.Pod) *pod.Container {
	if i := slices.IndexFunc(p.Spec.InitContainers, isInstaller); i >= 0 {
		return p.Spec.InitContainers[i]
	}
	return nil
}

// HasInstaller reports whether the Pod has the init container that copies the runner.
func HasInstaller(p *pod.Pod) bool { return installerOf(p) != nil }

// MarkSafeToEvict tells the cluster autoscaler that the installer's volume need not keep the Pod on its node.
func MarkSafeToEvict(draft *pod.Draft, p *pod.Pod) {
	if listed := p.Annotations()[safeToEvictAnnotation]; listed == "" {
		draft.Annotate(safeToEvictAnnotation, contract.BinVolume)
	} else if !slices.Contains(strings.Split(listed, ","), contract.BinVolume) {
		draft.Annotate(safeToEvictAnnotation, listed+","+contract.BinVolume)
	}
}

// leastPrivilege returns the security context of an init container that serves c. Once its user is set, that container
// passes the restricted Pod Security level wherever c does.
func leastPrivilege(p *pod.Pod, c Client) *pod.SecurityContext {
	security := &pod.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		ReadOnlyRootFilesystem:   new(true),
	}
	// OpenShift's anyuid refuses a Pod that has any profile.
	own, inherited := c.SecurityContext.SeccompProfile, p.Spec.SecurityContext.SeccompProfile
	if inherited == nil && own != nil && own.Type != corev1.SeccompProfileTypeUnconfined {
		security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	return security
}

// follow makes one of our init containers follow what other webhooks have changed in the container that it serves.
func (plan *Plan) follow(draft *pod.Draft, ours *pod.Container, c Client) {
	if resources, err := plan.resourcesFor(c, ours); err == nil {
		setResources(draft, ours, resources)
	}
	hasOurContext := ours.SecurityContext.AllowPrivilegeEscalation != nil
	if hasOurContext && ours.SecurityContext.SeccompProfile == nil {
		draft.Edit(ours).SeccompProfile = leastPrivilege(plan.Pod, c).SeccompProfile
	}
}

// addInstaller plans the init container, which the Pod may have already, and the volume that it fills.
func (plan *Plan) addInstaller() (problems diag.List) {
	first, existing := plan.Clients[0], installerOf(plan.Pod)
	var err error
	plan.resources, err = plan.resourcesFor(first, existing)
	if err != nil {
		problems = problems.With(diag.Errorf(diag.ObjectUnreadable, "%v", err).At(first.Location()))
	}
	medium, tooSmall := binMedium(plan.Pod, first)
	problems = problems.With(tooSmall...)
	if bin := plan.Pod.Volume(contract.BinVolume); bin == nil || bin.Image != nil {
		plan.addEmptyDir(contract.BinVolume, medium)
	}
	for c := range plan.Pod.Containers() {
		if c.Name == contract.InstallerName && existing == nil {
			problems = problems.With(nameTaken(c, "installs its runner"))
		}
	}
	return problems
}

func nameTaken(c *pod.Container, purpose string) diag.Diagnostic {
	return diag.Errorf(diag.NameReserved, "Keyferry needs this name for the init container that %s", purpose).
		WithFix("rename the container").At(diag.Location{Container: c.Name})
}

var pullMount = pod.MountItem{Name: contract.PullVolume, MountPath: contract.PullDir, ReadOnly: true}

// placeInstaller gives the draft a current installer, which runs before every wrapped container.
func (plan *Plan) placeInstaller(draft *pod.Draft, image string, replacesImage bool) {
	inits := plan.Pod.Spec.InitContainers
	i := slices.IndexFunc(inits, isInstaller)
	if i < 0 {
		draft.InitContainers = slices.Insert(draft.InitContainers, 0, pod.NewInit(plan.newInstaller(image)))
		MarkSafeToEvict(draft, plan.Pod)
		return
	}

	plan.follow(draft, inits[i], plan.Clients[0])
	edit := draft.Edit(inits[i])
	if replacesImage {
		edit.Image = image
	}
	edit.Args = slices.DeleteFunc(edit.Args, func(arg string) bool { return strings.HasPrefix(arg, contract.LookupFlag) })
	edit.Args = append(edit.Args, plan.Lookups...)
	if plan.pulls && !slices.ContainsFunc(edit.VolumeMounts, func(m pod.MountItem) bool { return m.Name == contract.PullVolume }) {
		edit.VolumeMounts = append(edit.VolumeMounts, pullMount)
	}
	// A lookup needs the network, which a mesh's init container takes away until its proxy runs.
	if len(plan.Lookups) > 0 || plan.hasClientBefore(i) || slices.ContainsFunc(inits[:i], wrap.IsWrapped) {
		installer := draft.InitContainers[i]
		draft.InitContainers = slices.Insert(slices.Delete(draft.InitContainers, i, i+1), 0, installer)
	}
}

func (plan *Plan) newInstaller(image string) *pod.NewContainer {
	security := leastPrivilege(plan.Pod, plan.Clients[0])
	security.RunAsNonRoot = new(true)
	// The user is otherwise left unset, because OpenShift assigns its own.
	if user := plan.Pod.Spec.SecurityContext.RunAsUser; user != nil && *user == 0 {
		security.RunAsUser = new(int64(imageUser))
	}
	mounts := []pod.MountItem{{Name: contract.BinVolume, MountPath: contract.BinDir}}
	if plan.pulls {
		mounts = append(mounts, pullMount)
	}
	return &pod.NewContainer{
		Name: contract.InstallerName, Image: image, Command: contract.InstallCommand(), Args: plan.Lookups,
		Resources: plan.resources, SecurityContext: security, VolumeMounts: mounts,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

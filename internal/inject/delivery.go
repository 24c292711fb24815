package inject

import (
	"slices"

	"github.com/goccy/go-json/jsontext"
	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
)

// An installation is what a Pod still needs in order to get the runner.
type installation struct {
	first       *Container // the first that has the runner
	mountsImage bool       // the runner's volume is its image, and there is no installer
	volumes     []pod.NewVolume
	resources   jsontext.Value
	lookups     []string // the installer's args
	pulls       bool     // the lookups need the Pod's pull secrets
}

// planInstallation works out what the Pod lacks. It returns nil if we deliver the runner to none of its containers.
func planInstallation(req Request, containers []*Container) (plan *installation, problems diag.List) {
	p := req.Pod
	bin := findVolume(p, contract.BinVolume)
	if bin == nil && startsRunner(p) {
		return nil, diag.List{errVolumeDropped}
	}
	first := slices.IndexFunc(containers, (*Container).HasRunner)
	wraps := slices.ContainsFunc(containers, func(c *Container) bool { return c.Decision == Wrap })
	if first < 0 || !wraps && !hasRunnerVolume(p) {
		return nil, nil
	}

	// A Pod keeps the delivery that it has, whatever the setting. But only an installer can read an entrypoint.
	plan = &installation{first: containers[first], lookups: lookupArgs(containers)}
	_, mounted := RunnerImage(p)
	isNew := bin == nil && installerIndex(p) < 0
	plan.mountsImage = (mounted || isNew && req.Options.imageVolume) && len(plan.lookups) == 0
	if !plan.mountsImage {
		problems = plan.addInstaller(req, bin == nil || bin.Image != nil)
	}
	return plan, problems.With(plan.addVolumes(p)...)
}

// addVolumes plans the other volumes, and reports our names if the author has taken them.
func (plan *installation) addVolumes(p *pod.Pod) (problems diag.List) {
	wrappedBefore := installerIndex(p) >= 0
	for c := range p.Containers() {
		wrappedBefore = wrappedBefore || hasOurMounts(c) // a copy from kubectl debug may lack the init containers
	}
	if bin := findVolume(p, contract.BinVolume); bin != nil && (!wrappedBefore || bin.EmptyDir == nil && bin.Image == nil) {
		problems = problems.With(volumeTaken(contract.BinVolume))
	}
	if run := findVolume(p, contract.RunVolume); run == nil {
		plan.volumes = append(plan.volumes, emptyDir(contract.RunVolume, corev1.StorageMediumMemory))
	} else if !wrappedBefore || run.EmptyDir == nil {
		problems = problems.With(volumeTaken(contract.RunVolume))
	}
	if secrets := pullSecrets(p); len(plan.lookups) > 0 && len(secrets) > 0 {
		plan.pulls = true
		if v := findVolume(p, contract.PullVolume); v != nil && (!wrappedBefore || v.Projected == nil) {
			problems = problems.With(volumeTaken(contract.PullVolume))
		} else if v == nil || !projectsExactly(v, secrets) {
			plan.volumes = append(plan.volumes, pullVolume(secrets))
		}
	}
	return problems
}

// addInstaller plans the init container, which the Pod may have already, and the volume that it fills.
func (plan *installation) addInstaller(req Request, needsVolume bool) (problems diag.List) {
	var existing *pod.Container
	if i := installerIndex(req.Pod); i >= 0 {
		existing = req.Pod.Spec.InitContainers[i]
	}
	var err error
	if plan.resources, err = req.resourcesFor(plan.first, existing); err != nil {
		problems = problems.With(diag.Errorf(diag.ObjectUnreadable, "%v", err).At(plan.first.location()))
	}
	medium, tooSmall := binMedium(req.Pod, plan.first)
	if problems = problems.With(tooSmall...); needsVolume {
		plan.volumes = append(plan.volumes, emptyDir(contract.BinVolume, medium))
	}
	for c := range req.Pod.Containers() {
		if c.Name == contract.InstallerName && existing == nil {
			problems = problems.With(diag.Errorf(diag.NameReserved, "Keyferry needs this name for the init container that installs its runner").
				WithFix("rename the container").At(diag.Location{Container: c.Name}))
		}
	}
	return problems
}

// RunnerImage returns the image that a wrapped Pod takes its runner from, and is empty for any other Pod. mounted is true for an image volume.
func RunnerImage(p *pod.Pod) (image string, mounted bool) {
	if i := installerIndex(p); i >= 0 {
		return p.Spec.InitContainers[i].Image, false
	}
	if bin := findVolume(p, contract.BinVolume); bin != nil && bin.Image != nil {
		return bin.Image.Reference, true
	}
	return "", false
}

func hasRunnerVolume(p *pod.Pod) bool {
	_, mounted := RunnerImage(p)
	return mounted || installerIndex(p) >= 0
}

func findVolume(p *pod.Pod, name string) *pod.Volume {
	if i := slices.IndexFunc(p.Spec.Volumes, func(v pod.Volume) bool { return v.Name == name }); i >= 0 {
		return &p.Spec.Volumes[i]
	}
	return nil
}

func volumeTaken(name string) diag.Diagnostic {
	return diag.Errorf(diag.NameReserved, "the Pod has a volume named %q, and Keyferry needs that name for its own", name).WithFix("rename the volume")
}

func emptyDir(name string, medium corev1.StorageMedium) pod.NewVolume {
	return pod.NewVolume{Name: name, EmptyDir: &pod.EmptyDir{Medium: medium}}
}

// install gives the draft our volumes and, unless it mounts the image, an installer that runs before every wrapped container.
func (a *Analysis) install(draft *pod.Draft, image string) {
	p, plan := a.request.Pod, a.installation
	if plan.mountsImage && findVolume(p, contract.BinVolume) == nil {
		draft.SetVolume(pod.NewVolume{Name: contract.BinVolume, Image: &corev1.ImageVolumeSource{Reference: image}})
	}
	for _, volume := range plan.volumes {
		draft.SetVolume(volume)
	}
	switch i := installerIndex(p); {
	case plan.mountsImage:
	case i < 0:
		draft.InitContainers = slices.Insert(draft.InitContainers, 0, pod.NewInit(plan.newInstaller(p, image)))
		markSafeToEvict(draft, p)
	default:
		installer := draft.InitContainers[i]
		plan.update(draft, p, installer.Container())
		// A lookup needs the network, which a mesh's init container takes away until its proxy runs.
		if len(plan.lookups) > 0 || slices.ContainsFunc(a.Containers[:i], func(c *Container) bool { return c.Decision == Wrap || IsWrapped(c.inPod) }) {
			draft.InitContainers = slices.Insert(slices.Delete(draft.InitContainers, i, i+1), 0, installer)
		}
	}
	a.placePreparers(draft)
}

// An API server without image volumes drops one silently, with its mounts. One that has never heard of them makes it an emptyDir.
var errVolumeDropped = diag.Errorf(diag.RunnerMissing, "the API server has dropped the image volume that holds Keyferry's runner").
	WithFix("set KEYFERRY_DELIVERY to init, or turn on the feature gate ImageVolume")

// startsRunner reports whether some container is set up to start the runner, whether or not it has that volume.
func startsRunner(p *pod.Pod) bool {
	for c := range p.Containers() {
		if hasRunMount(c) && mentions(c, contract.Runner) {
			return true
		}
	}
	return false
}

// Package delivery gets the runner into a Pod: its volumes, the installer or an image volume, and the init containers that prepare files.
package delivery

import (
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// Options say how the runner is delivered to a Pod that does not have it yet.
type Options struct {
	// Method is the installer if it is empty.
	Method contract.Delivery
	// Resources, if not empty, are requests and limits for our init containers.
	Resources corev1.ResourceList
}

// MountsImage reports whether a new Pod gets the runner's image as a volume, in place of an installer.
func (o Options) MountsImage(p *pod.Pod) bool {
	return o.Method == contract.DeliveryImageVolume && !needsInstaller(p)
}

// needsInstaller reports whether a Pod may be unable to mount an image, though the cluster's nodes can. containerd cannot
// mount one into a user namespace before 2.1.7 and 2.2.2. A node's versions say nothing of its sandboxed runtimes.
// And a ComputeClass may run the Pod in GKE's Autopilot mode, which allows no image volume.
func needsInstaller(p *pod.Pod) bool {
	hasUserNamespace := p.Spec.HostUsers != nil && !*p.Spec.HostUsers
	return hasUserNamespace || p.Spec.RuntimeClassName != "" || selectsComputeClass(p)
}

func selectsComputeClass(p *pod.Pod) bool {
	const label = "cloud.google.com/compute-class"
	selects := func(r corev1.NodeSelectorRequirement) bool {
		return r.Key == label && (r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists)
	}
	for _, term := range p.Spec.Affinity.NodeAffinity.Required.NodeSelectorTerms {
		if slices.ContainsFunc(term.MatchExpressions, selects) {
			return true
		}
	}
	return p.Spec.NodeSelector[label] != ""
}

// A Request says what a new Pod needs.
type Request struct {
	Pod     *pod.Pod
	Clients []Client // in the Pod's order
	Lookups []string // a contract.LookupArg for each container whose entrypoint the Pod reads as it starts
	Options Options
}

// A Client is a container that starts the runner once the Pod is patched.
type Client struct {
	*wrap.Target
	InPod *pod.Container
	Kept  bool // it is wrapped already, and stays as it is
}

// A Plan is what a Pod still needs in order to get the runner.
type Plan struct {
	Request
	mountsImage bool // the runner's volume is its image, and there is no installer
	volumes     []pod.NewVolume
	resources   json.RawMessage // the installer's
	pulls       bool            // the lookups need the Pod's pull secrets
}

// NewPlan works out what the Pod lacks. It returns nil if we deliver the runner to none of its containers.
func NewPlan(req Request) (plan *Plan, problems diag.List) {
	p := req.Pod
	wraps := slices.ContainsFunc(req.Clients, func(c Client) bool { return !c.Kept })
	if len(req.Clients) == 0 || !wraps && !HasRunner(p) || DroppedVolume(p) != nil {
		return nil, nil
	}

	// A Pod keeps the delivery that it has, whatever the setting. But only an installer can read an entrypoint,
	// and another webhook may since have added what rules out an image volume.
	_, mounted := RunnerImage(p)
	isNew := p.Volume(contract.BinVolume) == nil && !HasInstaller(p)
	keepsMount := mounted && (!wraps || !needsInstaller(p))
	plan = &Plan{Request: req, mountsImage: (keepsMount || isNew && req.Options.MountsImage(p)) && len(req.Lookups) == 0}
	if !plan.mountsImage {
		problems = plan.addInstaller()
	}
	return plan, problems.With(plan.addVolumes()...)
}

// addVolumes plans the volumes that do not hold the runner, and reports our names if the author has taken them.
func (plan *Plan) addVolumes() (problems diag.List) {
	p := plan.Pod
	wrappedBefore := HasInstaller(p)
	for c := range p.Containers() {
		wrappedBefore = wrappedBefore || wrap.HasMounts(c) // a copy from kubectl debug may lack the init containers
	}
	reportIfTaken := func(v *pod.Volume, isOfOurKind bool) {
		if !wrappedBefore || !isOfOurKind {
			d := diag.Errorf(diag.NameReserved, "the Pod has a volume named %q, and Keyferry needs that name for its own", v.Name)
			problems = problems.With(d.WithFix("rename the volume"))
		}
	}

	if bin := p.Volume(contract.BinVolume); bin != nil {
		reportIfTaken(bin, bin.EmptyDir != nil || bin.Image != nil)
	}
	if run := p.Volume(contract.RunVolume); run != nil {
		reportIfTaken(run, run.EmptyDir != nil)
	} else {
		plan.addEmptyDir(contract.RunVolume, corev1.StorageMediumMemory)
	}
	secrets := pullSecrets(p)
	plan.pulls = len(plan.Lookups) > 0 && len(secrets) > 0
	if !plan.pulls {
		return problems
	}
	pull := p.Volume(contract.PullVolume)
	if pull != nil {
		reportIfTaken(pull, pull.Projected != nil)
	}
	if pull == nil || !projectsExactly(pull, secrets) {
		plan.volumes = append(plan.volumes, pullVolume(secrets))
	}
	return problems
}

func (plan *Plan) addEmptyDir(name string, medium corev1.StorageMedium) {
	plan.volumes = append(plan.volumes, pod.NewVolume{Name: name, EmptyDir: &pod.EmptyDir{Medium: medium}})
}

// pullSecrets returns the names of the Pod's imagePullSecrets, which by now include its ServiceAccount's.
func pullSecrets(p *pod.Pod) (names []string) {
	for _, secret := range p.Spec.ImagePullSecrets {
		if secret.Name != "" {
			names = append(names, secret.Name)
		}
	}
	return names
}

// pullVolume projects both keys of each secret. They are optional: a secret has only one, and the kubelet ignores a missing pull secret.
func pullVolume(secrets []string) pod.NewVolume {
	sources := make([]pod.SecretSource, len(secrets))
	for i, name := range secrets {
		secret := &sources[i].Secret
		secret.Name, secret.Optional = name, new(true)
		for _, key := range [...]string{corev1.DockerConfigJsonKey, corev1.DockerConfigKey} {
			secret.Items = append(secret.Items, corev1.KeyToPath{Key: key, Path: strconv.Itoa(i) + key})
		}
	}
	return pod.NewVolume{Name: contract.PullVolume, Projected: &pod.ProjectedSecrets{Sources: sources}}
}

func projectsExactly(v *pod.Volume, secrets []string) bool {
	projections, _ := v.Projections()
	return slices.EqualFunc(projections, secrets, func(p pod.Projection, name string) bool { return p.Name == name })
}

// Apply gives the draft our volumes and init containers. image holds the runner.
func (plan *Plan) Apply(draft *pod.Draft, image string) {
	// kubectl debug --copy-to may have replaced the only command that had flags. Nothing then tells which format the Pod's runner reads.
	had, _ := RunnerImage(plan.Pod)
	replaces := had != "" && had != image && !slices.ContainsFunc(plan.Clients, func(c Client) bool { return wrap.IsWrapped(c.InPod) })
	if !plan.mountsImage {
		plan.placeInstaller(draft, image, replaces)
	} else if replaces || plan.Pod.Volume(contract.BinVolume) == nil {
		draft.SetVolume(pod.NewVolume{Name: contract.BinVolume, Image: &corev1.ImageVolumeSource{Reference: image}})
	}
	draft.SetVolume(plan.volumes...)
	plan.placePreparers(draft)
}

// hasClientBefore reports whether one of the Pod's first n init containers is a client.
func (plan *Plan) hasClientBefore(n int) bool {
	return slices.Contains(plan.Pod.Spec.InitContainers[:n], plan.Clients[0].InPod)
}

// IsOurs reports whether the container is an init container that we have added.
func IsOurs(c *pod.Container) bool { return isInstaller(c) || isPreparer(c) }

// RunnerImage returns the image that a wrapped Pod takes its runner from, and is empty for any other Pod.
// mounted is true for an image volume.
func RunnerImage(p *pod.Pod) (image string, mounted bool) {
	if installer := installerOf(p); installer != nil {
		return installer.Image, false
	}
	if bin := p.Volume(contract.BinVolume); bin != nil && bin.Image != nil {
		return bin.Image.Reference, true
	}
	return "", false
}

// HasRunner reports whether the Pod has a volume that holds the runner.
func HasRunner(p *pod.Pod) bool {
	_, mounted := RunnerImage(p)
	return mounted || HasInstaller(p)
}

// DroppedVolume reports an image volume that is gone. An API server whose feature gate is off drops one silently, with its mounts.
func DroppedVolume(p *pod.Pod) diag.List {
	if p.Volume(contract.BinVolume) != nil {
		return nil
	}
	return missingRunner(p)
}

// ReplacedVolume reports an image volume that has become an emptyDir, as it does in an API server that has never heard of them.
func ReplacedVolume(p *pod.Pod, o Options) diag.List {
	if !o.MountsImage(p) || p.Volume(contract.BinVolume) == nil || HasRunner(p) {
		return nil
	}
	return missingRunner(p)
}

// missingRunner is for a Pod that lacks the runner. It denies the Pod if a container starts the runner.
func missingRunner(p *pod.Pod) diag.List {
	for c := range p.Containers() {
		if wrap.StartsRunner(c) {
			return diag.List{diag.Errorf(diag.RunnerMissing, "the API server has dropped the image volume that holds Keyferry's runner").
				WithFix("run keyferry install with --delivery init, or turn on the feature gate ImageVolume")}
		}
	}
	return nil
}

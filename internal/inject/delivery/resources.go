package delivery

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
)

// smallDisk is the ephemeral-storage limit below which the runner's files, of about 15 MB, would take a large part.
var smallDisk = resource.MustParse("32Mi")

// isBuiltIn tells the kubelet's own resources from a device plugin's.
func isBuiltIn(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func anyResource(corev1.ResourceName) bool { return true }

// resourcesFor returns the requests and limits of an init container that serves c, or nil for none.
// existing is that init container, if the Pod has it.
//
// Init containers count for QoS, quota and scheduling, and a LimitRange fills in what they lack. A copy of c's changes none of these.
// A device such as a GPU is copied only if a LimitRange has given the init container one.
func (plan *Plan) resourcesFor(c Client, existing *pod.Container) (json.RawMessage, error) {
	fixed := plan.Options.Resources
	if len(plan.Pod.Spec.Resources) > len("null") { // no container may ask for more than the Pod's own resources
		fixed = nil
	}
	if len(fixed) == 0 && c.HasOnlyCPUAndMemory() {
		return c.Resources, nil // the usual case, which needs no encoding
	}

	var had corev1.ResourceRequirements
	if existing != nil {
		had, _ = pod.ParseResources(existing.Resources, anyResource) // they are replaced if they cannot be read
	}
	r, err := pod.ParseResources(c.Resources, func(name corev1.ResourceName) bool {
		_, limited := had.Limits[name]
		return limited || isBuiltIn(name)
	})
	if err != nil {
		return nil, err
	}
	if len(r.Requests) == 0 && len(r.Limits) == 0 && len(fixed) == 0 {
		return nil, nil
	}
	for _, list := range [...]*corev1.ResourceList{&r.Requests, &r.Limits} {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		maps.Copy(*list, fixed)
	}
	return json.Marshal(r)
}

// setResources changes a container's requests and limits, unless it has these already.
func setResources(draft *pod.Draft, c *pod.Container, resources json.RawMessage) {
	if bytes.Equal(c.Resources, resources) {
		return
	}
	equal := func(a, b corev1.ResourceList) bool { return maps.EqualFunc(a, b, resource.Quantity.Equal) }
	wanted, _ := pod.ParseResources(resources, anyResource) // resourcesFor has validated them
	had, err := pod.ParseResources(c.Resources, anyResource)
	if err == nil && equal(had.Limits, wanted.Limits) && equal(had.Requests, wanted.Requests) {
		return
	}
	if resources == nil {
		resources = json.RawMessage("{}") // to a draft, nil means no change
	}
	draft.Edit(c).Resources = resources
}

// binMedium says where the runner's files go. That is the disk, which survives a node's reboot, unless they could get the Pod evicted.
// They then go to memory, if the Pod has no memory limit for them to count against.
func binMedium(p *pod.Pod, first Client) (corev1.StorageMedium, diag.List) {
	disk := p.DiskLimit()
	if disk.IsZero() || disk.Cmp(smallDisk) >= 0 {
		return corev1.StorageMediumDefault, nil
	}
	bin := p.Volume(contract.BinVolume)
	ofContainer, ofPod := first.Limit(corev1.ResourceMemory), p.Limit(corev1.ResourceMemory)
	mayUseMemory := (bin == nil || bin.Image != nil) && ofContainer.IsZero() && ofPod.IsZero()
	usesMemory := bin != nil && bin.EmptyDir != nil && bin.EmptyDir.Medium == corev1.StorageMediumMemory
	if mayUseMemory || usesMemory {
		return corev1.StorageMediumMemory, nil
	}
	return corev1.StorageMediumDefault, diag.List{diag.Warningf(diag.LimitTooLow,
		"the runner's 15 MB count toward the Pod's ephemeral-storage limit of %s, so the Pod may be evicted", &disk).
		WithFix("raise the limit to %s, or list its containers in %s", new(smallDisk), contract.SkipAnnotation)}
}

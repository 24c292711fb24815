package inject

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/pod"
)

// A Request is a Pod that is about to be created, updated, or given ephemeral containers.
type Request struct {
	Pod       *pod.Pod
	Old       *pod.Pod // the stored Pod, if there is one
	Namespace string
	Auto      bool // as if the Pod had keyferry/wrap: auto
	// HasPolicies says that the API server keeps references out of the objects that the Pod takes unresolved.
	HasPolicies bool
	// FromStored says that Pod is the template of a ReplicaSet or a Job that a controller has made.
	FromStored bool
	// OfOperator says that Pod is the template in a custom resource.
	OfOperator bool
	// Replaced asks about the Pod that will replace a running one, and so is wrapped in the current format.
	Replaced bool
	// Offline says that the result is stored as a manifest, so we will not see what other webhooks add to the Pod.
	Offline bool
	// LookupError, if it is set, tells Analyze why the webhook may not ask about an image. It returns nil for one that it may.
	LookupError func(image string) error
	Options     Options
}

// addsEphemeral reports whether the request adds ephemeral containers to a stored Pod. They use the runner that the Pod has, if any.
func (req *Request) addsEphemeral() bool { return req.Old != nil }

// containers yields the containers that the request may change.
func (req *Request) containers() iter.Seq[*pod.Container] {
	if !req.addsEphemeral() {
		return req.Pod.Containers()
	}
	old := nameSet{}
	for _, c := range req.Old.Spec.EphemeralContainers {
		old[c.Name] = true
	}
	added := slices.DeleteFunc(slices.Clone(req.Pod.Spec.EphemeralContainers), func(c *pod.Container) bool { return old[c.Name] })
	return slices.Values(added)
}

// pins reports whether the digest that a lookup reads for the container is written into its image.
func (req *Request) pins(c *pod.Container) bool {
	isExempt := req.Pod.Annotations()[contract.PinAnnotation] == contract.PinOff
	switch {
	case isExempt, hasDigest(c.Image), c.ImagePullPolicy == corev1.PullNever: // a node's own image may lack the registry's digest
		return false
	case req.Options.pinImages != nil:
		return *req.Options.pinImages
	}
	// An operator may compare a Pod's images with those that it asked for, and replace the Pod for ever.
	return !req.OfOperator && !req.Pod.Metadata.HasOperator()
}

func hasDigest(image string) bool { return strings.Contains(image, "@") }

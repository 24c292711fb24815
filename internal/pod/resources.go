package pod

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

type rawResources struct {
	Requests rawList `json:"requests"`
	Limits   rawList `json:"limits"`
}

type rawList map[corev1.ResourceName]jsontext.Value

// ParseResources reads a container's requests and limits for the resources that are wanted.
func ParseResources(resources jsontext.Value, wanted func(corev1.ResourceName) bool) (corev1.ResourceRequirements, error) {
	var raw rawResources
	if len(resources) > 0 {
		if err := decode(resources, &raw, plainOptions); err != nil {
			return corev1.ResourceRequirements{}, fmt.Errorf("its resources cannot be read: %w", err)
		}
	}
	requests, requestsOK := raw.Requests.parse(wanted)
	limits, limitsOK := raw.Limits.parse(wanted)
	if !requestsOK || !limitsOK {
		return corev1.ResourceRequirements{}, errNoQuantity
	}
	return corev1.ResourceRequirements{Requests: requests, Limits: limits}, nil
}

var errNoQuantity = errors.New("a request or a limit is not a quantity such as 250m or 64Mi")

// HasOnlyCPUAndMemory reports whether the container asks for CPU or memory, in valid quantities, and for nothing else.
func (c *Container) HasOnlyCPUAndMemory() bool {
	type list struct {
		CPU    validQuantity `json:"cpu"`
		Memory validQuantity `json:"memory"`
	}
	var r struct {
		Requests list `json:"requests"`
		Limits   list `json:"limits"`
	}
	return json.Unmarshal(c.Resources, &r, exactOptions) == nil && (r.Requests != list{} || r.Limits != list{})
}

// A validQuantity is true once it has been read.
type validQuantity bool

func (v *validQuantity) UnmarshalJSON(raw []byte) error {
	if _, ok := parseQuantity(raw); !ok {
		return errNoQuantity
	}
	*v = true
	return nil
}

func (r rawList) parse(wanted func(corev1.ResourceName) bool) (list corev1.ResourceList, ok bool) {
	for name, raw := range r {
		if !wanted(name) {
			continue
		}
		quantity, ok := parseQuantity(raw)
		if !ok {
			return nil, false
		}
		if list == nil {
			list = corev1.ResourceList{}
		}
		list[name] = quantity
	}
	return list, true
}

// Limit returns the container's limit for a resource. It is zero if there is none that can be read.
func (c *Container) Limit(name corev1.ResourceName) resource.Quantity {
	return limit(c.Resources, name)
}

// Limit is like a container's, for the Pod's own spec.resources.
func (p *Pod) Limit(name corev1.ResourceName) resource.Quantity { return limit(p.Spec.Resources, name) }

func limit(resources jsontext.Value, name corev1.ResourceName) (quantity resource.Quantity) {
	if !bytes.Contains(resources, []byte(name)) {
		return quantity
	}
	var raw rawResources
	if decode(resources, &raw, plainOptions) == nil && raw.Limits[name] != nil {
		quantity, _ = parseQuantity(raw.Limits[name])
	}
	return quantity
}

// DiskLimit returns the ephemeral storage that the Pod's containers and emptyDirs may use together. It is zero if there is no limit.
func (p *Pod) DiskLimit() (total resource.Quantity) {
	for _, c := range p.Spec.Containers {
		total.Add(c.Limit(corev1.ResourceEphemeralStorage))
	}
	for _, c := range p.Spec.InitContainers {
		if c.RestartPolicy == corev1.RestartPolicyAlways {
			total.Add(c.Limit(corev1.ResourceEphemeralStorage))
		}
	}
	for _, c := range p.Spec.InitContainers {
		if limit := c.Limit(corev1.ResourceEphemeralStorage); limit.Cmp(total) > 0 {
			total = limit
		}
	}
	return total
}

func parseQuantity(raw jsontext.Value) (quantity resource.Quantity, ok bool) {
	// The parser works out 10^n in full, so "1e-999999999" would run for hours.
	_, exponent, _ := strings.Cut(strings.ToLower(string(raw)), "e")
	ok = len(raw) <= 64 && len(exponent) <= len(`-18"`) && quantity.UnmarshalJSON(raw) == nil
	return quantity, ok
}

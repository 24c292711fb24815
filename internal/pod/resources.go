package pod

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

type rawResources struct {
	Requests rawList `json:"requests"`
	Limits   rawList `json:"limits"`
}

type rawList map[corev1.ResourceName]json.RawMessage

// ParseResources reads a container's requests and limits for the resources that are wanted.
func ParseResources(resources json.RawMessage, wanted func(corev1.ResourceName) bool) (corev1.ResourceRequirements, error) {
	var raw rawResources
	if len(resources) > 0 {
		if err := Decoder.Unmarshal(resources, &raw); err != nil {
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
// It only looks at the names and values, because decoding them would take a tenth of a review's time.
func (c *Container) HasOnlyCPUAndMemory() (hasQuantity bool) {
	isPunctuation := func(r rune) bool { return r <= ' ' || r == '{' || r == '}' || r == ':' || r == ',' || r == '"' }
	for word := range bytes.FieldsFuncSeq(c.Resources, isPunctuation) {
		switch string(word) {
		case "requests", "limits", "cpu", "memory":
			continue
		}
		if _, ok := parseQuantity(word); !ok || string(word) == "null" {
			return false
		}
		hasQuantity = true
	}
	return hasQuantity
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

func limit(resources json.RawMessage, name corev1.ResourceName) (quantity resource.Quantity) {
	if !bytes.Contains(resources, []byte(name)) {
		return quantity
	}
	var raw rawResources
	if Decoder.Unmarshal(resources, &raw) == nil && raw.Limits[name] != nil {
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

func parseQuantity(raw json.RawMessage) (quantity resource.Quantity, ok bool) {
	// The parser works out 10^n in full, so "1e-999999999" would run for hours.
	exponent := max(bytes.IndexByte(raw, 'e'), bytes.IndexByte(raw, 'E'))
	isHuge := len(raw) > 64 || exponent >= 0 && len(raw)-exponent > len(`e-18"`)
	ok = !isHuge && quantity.UnmarshalJSON(raw) == nil
	return quantity, ok
}

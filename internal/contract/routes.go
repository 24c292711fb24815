package contract

import (
	"fmt"
	"slices"
)

// The path segments of the webhook's routes, which are [DELIVERY/][policies/][auto/]mutate, the same for validate, and health.
// Others, such as a function's name or a token, may come before them.
const (
	SegmentPolicies = "policies" // the registration has the policies that keep a reference from a Pod that takes it unresolved
	SegmentSelects  = "selects"  // stored registrations have it in that place, and it means nothing
	SegmentAuto     = "auto"
	SegmentMutate   = "mutate"
	SegmentValidate = "validate"
	SegmentHealth   = "health"
)

// A Delivery is how the runner gets into a Pod. A registration carries it in its routes, so that one webhook serves
// old and new clusters. A webhook from before that ignores the segment. The zero value leaves the choice to the webhook.
type Delivery string

// The deliveries.
const (
	DeliveryInit        Delivery = "init"
	DeliveryImageVolume Delivery = "image-volume"
)

// IsKnown reports whether d is one of the deliveries.
func (d Delivery) IsKnown() bool { return d == DeliveryInit || d == DeliveryImageVolume }

// ParseDelivery reads a flag or a setting.
func ParseDelivery(text string) (Delivery, error) {
	if !Delivery(text).IsKnown() {
		return "", fmt.Errorf("%q is neither %s nor %s", text, DeliveryInit, DeliveryImageVolume)
	}
	return Delivery(text), nil
}

// IsRouteSegment reports whether a segment of a URL's path is part of a route, and so cannot be a token.
func IsRouteSegment(segment string) bool {
	fixed := []string{SegmentPolicies, SegmentSelects, SegmentAuto, SegmentMutate, SegmentValidate, SegmentHealth}
	return slices.Contains(fixed, segment) || Delivery(segment).IsKnown()
}

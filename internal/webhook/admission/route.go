package admission

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
)

// A Route is what the URL's path asks for.
type Route struct {
	Validate    bool // a validating review; otherwise a mutating one
	Auto        bool
	HasPolicies bool
	Delivery    contract.Delivery // empty if the registration carries none
}

// Name is mutate or validate.
func (r Route) Name() string {
	if r.Validate {
		return contract.SegmentValidate
	}
	return contract.SegmentMutate
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// fromEnd returns the nth segment from the end, or "".
func fromEnd(segments []string, n int) string {
	if len(segments) < n {
		return ""
	}
	return segments[len(segments)-n]
}

func routeOf(segments []string) Route {
	route, n := Route{Validate: fromEnd(segments, 1) == contract.SegmentValidate}, 2
	if route.Auto = fromEnd(segments, n) == contract.SegmentAuto; route.Auto {
		n++
	}
	route.HasPolicies = fromEnd(segments, n) == contract.SegmentPolicies
	if route.HasPolicies || fromEnd(segments, n) == contract.SegmentSelects {
		n++
	}
	if delivery := contract.Delivery(fromEnd(segments, n)); delivery.IsKnown() {
		route.Delivery = delivery
	}
	return route
}

// A tokenSet holds digests, so that a comparison shows neither a token's bytes nor its length.
type tokenSet [][sha256.Size]byte

func newTokenSet(tokens []string) tokenSet {
	set := make(tokenSet, len(tokens))
	for i, token := range tokens {
		set[i] = sha256.Sum256([]byte(token))
	}
	return set
}

// admits reports whether the request carries a token, in its path or as a bearer. An empty set admits all.
func (set tokenSet) admits(header http.Header, segments []string) bool {
	if len(set) == 0 {
		return true
	}
	matches := 0
	if scheme, bearer, _ := strings.Cut(header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		matches |= set.match(strings.TrimSpace(bearer))
	}
	for _, segment := range segments {
		matches |= set.match(segment)
	}
	return matches == 1
}

func (set tokenSet) match(candidate string) (matches int) {
	digest := sha256.Sum256([]byte(candidate))
	for _, token := range set {
		matches |= subtle.ConstantTimeCompare(digest[:], token[:])
	}
	return matches
}

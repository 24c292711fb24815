package install

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/register"
	"github.com/keyferry/keyferry/internal/register/platform"
)

const (
	// detectedAnnotation marks a delivery that the user did not choose, so that the next install detects it again.
	detectedAnnotation = contract.KeyPrefix + "delivery-detected"
	// detect is the value of --delivery that takes an earlier choice back.
	detect contract.Delivery = "auto"

	asGiven = "as you asked"
	asKept  = "kept from the earlier install"
)

// A Choice is a setting, its value, and the reason for that value.
type Choice struct{ Name, Value, Why string }

// settings are the options to install. Each is the user's, or else the earlier install's, or else what suits the cluster.
type settings struct {
	register.Options
	choices    []Choice
	minor      int
	isDetected bool // the delivery was detected, and not chosen by the user

	isGiven func(flag string) bool
	earlier register.Options
}

func choose(request Request, cluster platform.Platform, l *live) *settings {
	s := &settings{Options: request.Options, isGiven: request.IsGiven}
	var wasDetected bool
	if stored := cmp.Or(l.mutating, l.validating); stored != nil {
		s.earlier = register.OptionsOf(stored)
		wasDetected = stored.Annotations[detectedAnnotation] == string(s.earlier.Delivery)
	}
	s.chooseAddress()
	s.chooseVersion(cluster)
	s.chooseDelivery(cluster, wasDetected)
	s.chooseGuard(l.guardMode())
	s.chooseSelection()
	return s
}

func (s *settings) build() (*register.Registration, error) {
	r, err := register.New(s.Options)
	if err == nil && s.isDetected {
		r.Mutating.Annotations[detectedAnnotation] = string(s.Delivery)
		r.Validating.Annotations[detectedAnnotation] = string(s.Delivery)
	}
	return r, err
}

func (s *settings) say(name, value, why string) {
	s.choices = append(s.choices, Choice{name, value, why})
}

// sayFlag records the choice for a flag that is empty by default, unless it was empty and stays so.
func (s *settings) sayFlag(flag, value, earlier string) {
	switch {
	case value == "" && earlier == "":
		return
	case !s.isGiven(flag):
		s.say(flag, value, asKept)
	case earlier != "" && earlier != value:
		s.say(flag, cmp.Or(value, "none"), asGiven+"; it was "+earlier)
	default:
		s.say(flag, value, asGiven)
	}
}

// host returns the webhook's address without its path, which may hold a token.
func host(o register.Options) string {
	if o.Service != "" {
		return "Service " + o.Service
	}
	u, err := url.Parse(o.URL)
	if err != nil {
		return ""
	}
	return u.Host
}

func (s *settings) chooseAddress() {
	why := asGiven
	if !s.isGiven("url") && !s.isGiven("service") {
		s.URL, s.Service, why = s.earlier.URL, s.earlier.Service, asKept
	}
	hasMoved := host(s.earlier) != "" && host(s.earlier) != host(s.Options)
	if hasMoved {
		why += "; it was " + host(s.earlier)
	}
	s.say("webhook", host(s.Options), why)

	if s.earlier.CABundle == nil || s.CABundle != nil {
		return
	}
	switch {
	case s.isGiven("ca-bundle"):
		s.say("ca-bundle", "none", asGiven)
	case hasMoved:
		s.say("ca-bundle", "none", "the earlier one was for another address; give --ca-bundle if this one needs it")
	default:
		s.CABundle = s.earlier.CABundle
		s.say("ca-bundle", "a private CA", asKept)
	}
}

func (s *settings) chooseVersion(cluster platform.Platform) {
	why := asGiven
	if s.KubeVersion == "" {
		s.KubeVersion, why = fmt.Sprint("1.", cluster.Version.Minor()), "the API server's"
	}
	// register.New reports a bad version. The earlier one is recorded only as far as it changed the output.
	s.minor, _ = register.ParseMinor(s.KubeVersion)
	if earlier, _ := register.ParseMinor(s.earlier.KubeVersion); earlier < register.SincePolicies && earlier != s.minor {
		why += "; it was " + s.earlier.KubeVersion
	}
	s.say("kube-version", s.KubeVersion, why)
}

func (s *settings) chooseDelivery(cluster platform.Platform, wasDetected bool) {
	support, why := cluster.ImageVolumes()
	wasChosen := s.earlier.Delivery != "" && !wasDetected
	cannotStay := s.earlier.Delivery == contract.DeliveryImageVolume && support == platform.Unsupported
	switch {
	case s.Delivery != "" && s.Delivery != detect:
		why = asGiven
	case s.Delivery == "" && wasChosen && !cannotStay:
		s.Delivery, why = s.earlier.Delivery, asKept+"; --delivery auto detects it"
	case support == platform.Supported:
		s.Delivery, s.isDetected = contract.DeliveryImageVolume, true
	default:
		s.Delivery, s.isDetected = contract.DeliveryInit, true
	}
	if s.earlier.Delivery != "" && s.earlier.Delivery != s.Delivery {
		why += "; it was " + string(s.earlier.Delivery)
	}
	s.say("delivery", string(s.Delivery), why)
}

// chooseGuard takes the mode that the cluster has, which is empty for a new install.
func (s *settings) chooseGuard(earlier string) {
	var why string
	switch {
	case s.Guard != "":
		why = asGiven
	case s.minor < register.SincePolicies:
		s.Guard, why = register.GuardOff, fmt.Sprint("it needs Kubernetes 1.", register.SincePolicies)
	case earlier == "":
		s.Guard, why = register.GuardDeny, "the default: a Secret or a ConfigMap is refused if its references would not be resolved"
	case earlier == register.GuardDeny:
		s.Guard, why = earlier, asKept
	default:
		s.Guard, why = earlier, asKept+"; a new one gets --guard deny"
	}
	if earlier != "" && earlier != s.Guard {
		why += "; it was " + earlier
	}
	s.say("guard", s.Guard, why)
}

func (s *settings) chooseSelection() {
	if !s.isGiven("exclude-namespace") {
		s.ExcludeNamespaces = s.earlier.ExcludeNamespaces
	}
	s.sayFlag("exclude-namespace", sortedList(s.ExcludeNamespaces), sortedList(s.earlier.ExcludeNamespaces))

	if !s.isGiven("review-versions") {
		s.ReviewVersions = s.earlier.ReviewVersions
	}
	s.sayFlag("review-versions", strings.Join(s.ReviewVersions, ","), strings.Join(s.earlier.ReviewVersions, ","))

	if !s.isGiven("opt-in") {
		s.OptIn = s.earlier.OptIn
	}
	if s.OptIn || s.earlier.OptIn {
		s.sayFlag("opt-in", strconv.FormatBool(s.OptIn), strconv.FormatBool(s.earlier.OptIn))
	}
}

func sortedList(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), ",") }

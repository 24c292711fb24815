package register

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/keyferry/keyferry/internal/contract"
)

// The minor version of Kubernetes that added each feature.
const (
	sinceWebhooks        = 9
	sinceSideEffects     = 12
	sinceTimeouts        = 14 // with admissionReviewVersions and scope
	sinceObjectSelector  = 15 // with reinvocationPolicy and matchPolicy
	sinceV1              = 16
	sinceWarnings        = 19
	sinceNameLabel       = 21
	sinceEphemeralPods   = 22 // the subresource took another kind before
	sinceMatchConditions = 28
	// SinceDryRun is the first that can try a write without making it.
	SinceDryRun = 13
	// SincePolicies is the first with v1 ValidatingAdmissionPolicies.
	SincePolicies = 30
	// SinceLastingCache is the first that needs no KeeperPolicy.
	SinceLastingCache = 38
)

// Options are the flags of keyferry manifest. They are stored in OptionsAnnotation, except those that may hold a token.
type Options struct {
	URL      string `json:"-"`
	CABundle []byte `json:"-"`
	Guard    string `json:"-"` // empty for deny where the cluster can have it; it changes nothing in the two configurations

	// In the order of their names, as the chart's toJson writes them.
	Delivery          contract.Delivery `json:"delivery,omitzero"`
	ExcludeNamespaces []string          `json:"excludeNamespaces,omitempty"`
	KubeVersion       string            `json:"kubeVersion,omitzero"`
	OptIn             bool              `json:"optIn,omitzero"`
	ReviewVersions    []string          `json:"reviewVersions,omitempty"`
	Service           string            `json:"service,omitzero"` // NAMESPACE/NAME
}

// validate returns the cluster's minor version, or all that is wrong with the options.
func (o *Options) validate() (minor int, err error) {
	minor, versionErr := ParseMinor(o.KubeVersion)
	errs := []error{versionErr, checkReviewVersions(o.ReviewVersions, minor)}
	switch {
	case (o.URL == "") == (o.Service == ""):
		errs = append(errs, errors.New("give either --url https://… or --service NAMESPACE/NAME"))
	case o.URL != "":
		errs = append(errs, checkURL(o.URL))
	default:
		namespace, name, _ := strings.Cut(o.Service, "/")
		if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1035Label(name)) > 0 {
			errs = append(errs, fmt.Errorf("--service: %q is not NAMESPACE/NAME", o.Service))
		}
	}
	if o.Guard != "" && o.Guard != GuardOff && minor < SincePolicies {
		errs = append(errs, errors.New("--guard: it needs Kubernetes 1.30 or later; run keyferry check before you deploy instead"))
	}
	if o.Delivery != "" {
		if _, err := contract.ParseDelivery(string(o.Delivery)); err != nil {
			errs = append(errs, fmt.Errorf("--delivery: %w", err))
		}
	}
	if o.CABundle != nil {
		if err := checkCABundle(o.CABundle); err != nil {
			errs = append(errs, fmt.Errorf("--ca-bundle: %w", err))
		}
	}
	for _, namespace := range o.ExcludeNamespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			errs = append(errs, fmt.Errorf("--exclude-namespace: %q is not a namespace's name", namespace))
		}
	}
	return minor, errors.Join(errs...)
}

// ParseMinor reads --kube-version. Without one, it assumes the oldest cluster that can have the policies.
func ParseMinor(text string) (int, error) {
	if text == "" {
		return SincePolicies, nil
	}
	v, err := version.ParseGeneric(text)
	if err != nil || v.Major() != 1 || v.Minor() < sinceWebhooks {
		return SincePolicies, fmt.Errorf("--kube-version: %q is not a version of Kubernetes from 1.9 on; write it like 1.21", text)
	}
	return int(min(v.Minor(), SinceLastingCache)), nil
}

func checkReviewVersions(versions []string, minor int) error {
	for i, v := range versions {
		known := v == "v1" || v == "v1beta1"
		if !known || slices.Contains(versions[:i], v) {
			return errors.New("--review-versions: list v1, v1beta1 or both, once each")
		}
	}
	if minor < sinceV1 && slices.Equal(versions, []string{"v1"}) {
		return errors.New("--review-versions: a cluster before 1.16 sends only v1beta1; add it")
	}
	return nil
}

// checkURL has the API server's rules. It does not quote the URL, which may hold a token.
func checkURL(text string) error {
	u, err := url.Parse(text)
	var problem string
	switch {
	case err != nil || strings.ContainsAny(text, " \t"):
		problem = "it is not a URL; write it like https://HOST/TOKEN"
	case u.Scheme != "https":
		problem = "the API server calls only https:// URLs"
	case u.Hostname() == "" || !isPort(u.Port()):
		problem = "it has no host, or a port outside 1 to 65535"
	case u.User != nil:
		problem = "the API server refuses a user or password in it; put the token in the path"
	case strings.ContainsAny(text, "?#"):
		problem = "the API server refuses a query or a fragment in it; put the token in the path"
	case contract.IsRouteSegment(path.Base(baseURL(u.Path))):
		problem = "give the webhook's base, without /auto, /policies, /validate, /health or a delivery; the routes are added to it"
	default:
		return nil
	}
	return errors.New("--url: " + problem)
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return text == "" || err == nil && port > 0
}

// baseURL takes off the /mutate that people copy from a curl line.
func baseURL(text string) string {
	return strings.TrimSuffix(strings.TrimRight(text, "/"), "/"+contract.SegmentMutate)
}

// checkCABundle refuses a bundle that the API server would store, and then fail every call with.
func checkCABundle(bundle []byte) error {
	certificates := 0
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if strings.Contains(block.Type, "PRIVATE KEY") {
			return errors.New("it holds a private key, which anyone who reads the registration would see; give only certificates")
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil || block.Type != "CERTIFICATE" {
			return fmt.Errorf("PEM block %d is not a certificate", certificates+1)
		}
		certificates++
	}
	if certificates == 0 {
		return errors.New("it holds no PEM certificate; " +
			"give the CA's PEM as it is, not in base64, or none at all for a public CA such as Cloud Run's")
	}
	return nil
}

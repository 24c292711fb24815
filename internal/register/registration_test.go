package register

import (
	"slices"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/testcert"
)

func render(t *testing.T, o Options) (text, notes string) {
	t.Helper()
	r, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	data, err := r.YAML()
	if err != nil {
		t.Fatal(err)
	}
	return string(data), strings.Join(r.Notes, "\n")
}

// test/apiserver has real API servers take these. The oldest there is 1.17.
func TestOlderClustersGetOnlyWhatTheyHave(t *testing.T) {
	for field, since := range map[string][2]string{
		"matchConditions:":                  {"1.27.9", "v1.28.3-gke.100"},
		"pods/ephemeralcontainers":          {"1.21", "1.22"},
		"admissionregistration.k8s.io/v1\n": {"1.15", "1.16"},
		"objectSelector:":                   {"1.14", "1.15"},
		"reinvocationPolicy:":               {"1.14", "1.15"},
		"timeoutSeconds:":                   {"1.13", "1.14"},
		"sideEffects:":                      {"1.11", "1.12"},
	} {
		before, lost := render(t, Options{URL: "https://a", OptIn: true, KubeVersion: since[0]})
		after, kept := render(t, Options{URL: "https://a", OptIn: true, KubeVersion: since[1]})
		if strings.Contains(before, field) || !strings.Contains(after, field) || lost == "" || len(kept) > len(lost) {
			t.Errorf("%q should come in %s; the notes before it:\n%s", field, since[1], lost)
		}
	}
}

func TestRefusals(t *testing.T) {
	cert := testcert.New()
	const notACertificate = "-----BEGIN CERTIFICATE-----\nCg==\n-----END CERTIFICATE-----\n"
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{}, "either --url"},
		{Options{URL: "https://a", Service: "a/b"}, "either --url"},
		{Options{URL: "http://a/t0ken"}, "only https"},
		{Options{URL: "a/t0ken"}, "only https"},
		{Options{URL: "https:///t0ken"}, "no host"},
		{Options{URL: "https://a:70000"}, "port"},
		{Options{URL: "https://me:t0ken@a"}, "user or password"},
		{Options{URL: "https://a?t0ken"}, "query"},
		{Options{URL: "https://a/#t0ken"}, "fragment"},
		{Options{URL: "https://a/t0ken%"}, "not a URL"},
		{Options{URL: "https://a/t0ken/auto/mutate"}, "without /auto"},
		{Options{URL: "https://a/t0ken/image-volume/mutate"}, "or a delivery"},
		{Options{URL: "https://a", Delivery: "csi"}, "neither init nor image-volume"},
		{Options{Service: "keyferry"}, "NAMESPACE/NAME"},
		{Options{URL: "https://a", CABundle: []byte("\n")}, "no PEM certificate"},
		{Options{URL: "https://a", CABundle: []byte{}}, "no PEM certificate"},
		{Options{URL: "https://a", CABundle: slices.Concat(cert.PEM, cert.KeyPEM)}, "private key"},
		{Options{URL: "https://a", CABundle: []byte(notACertificate)}, "not a certificate"},
		{Options{URL: "https://a", ExcludeNamespaces: []string{"a: b"}}, "not a namespace"},
		{Options{URL: "https://a", KubeVersion: "1.29", Guard: GuardWarn}, "1.30 or later"},
		{Options{URL: "https://a", KubeVersion: "4.12"}, "like 1.21"},
		{Options{URL: "https://a", ReviewVersions: []string{"v1", "v1"}}, "once each"},
		{Options{URL: "https://a", ReviewVersions: []string{"v1"}, KubeVersion: "1.15"}, "only v1beta1"},
	} {
		if _, err := New(c.options); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "t0ken") {
			t.Errorf("%+v: %v; want %q", c.options, err, c.want)
		}
	}
}

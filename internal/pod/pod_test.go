package pod

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestDecodeNamesThePlaceAndNotTheValue(t *testing.T) {
	for object, want := range map[string]string{
		``:                                  "no object",
		`{"spec":{"containers":[{},null]}}`: `"/spec/containers`,
		`null`:                              "no object",
		`"hunter2"`:                         "not a set of fields",
		`{"spec":{"containers":[{"args":"hunter2"}]}}`:       `"/spec/containers/0/args"`,
		`{"spec":{"containers":[{"env":[{"value":2222}]}]}}`: `"/spec/containers/0/env/0/value"`,
	} {
		_, err := Decode([]byte(object))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "2") {
			t.Errorf("Decode(%s): %v; want %s", object, err, want)
		}
	}
}

func TestNodeChoice(t *testing.T) {
	in := func(key, values string) string {
		return `{"matchExpressions":[{"key":"kubernetes.io/` + key + `","operator":"In","values":[` + values + `]}]}`
	}
	affinity := func(terms ...string) string {
		return `"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[` +
			strings.Join(terms, ",") + `]}}}`
	}
	for spec, want := range map[string]struct {
		windows bool
		arch    string
	}{
		``:                        {},
		`"os":{"name":"windows"}`: {windows: true},
		`"nodeSelector":{"beta.kubernetes.io/os":"windows","kubernetes.io/arch":"arm64"}`: {true, "arm64"},

		affinity(in("os", `"windows"`)):                        {windows: true},
		affinity(in("os", `"windows","linux"`)):                {},
		affinity(in("arch", `"arm64"`)):                        {arch: "arm64"},
		affinity(in("arch", `"arm64"`), in("arch", `"amd64"`)): {arch: "amd64"},
		affinity(in("arch", `"arm64"`), in("hostname", `"a"`)): {},
	} {
		p, err := Decode([]byte(`{"spec":{` + spec + `}}`))
		if err != nil || p.IsWindows() != want.windows || p.Architecture() != want.arch {
			t.Errorf("%s: %v; want %+v", spec, err, want)
		}
	}
}

func TestHugeExponentsAreNotWorkedOut(t *testing.T) {
	p, err := Decode([]byte(`{"spec":{"containers":[{"resources":{"limits":{"cpu":"1e-999999999"}},
		"env":[{"valueFrom":{"resourceFieldRef":{"divisor":"1e-999999999"}}}]}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	c := p.Spec.Containers[0]
	if _, err := ParseResources(c.Resources, func(corev1.ResourceName) bool { return true }); err == nil || c.HasOnlyCPUAndMemory() {
		t.Error("it was taken for a quantity")
	}
}

func TestHasOnlyCPUAndMemory(t *testing.T) {
	for resources, want := range map[string]bool{
		`{"limits":{"memory":"1Gi"}}`:                                  true,
		`{"requests":{"cpu":0.5,"memory":"1Gi"},"limits":{"cpu":"1"}}`: true,

		``: false, `null`: false, `{}`: false, `{"limits":{}}`: false, `[]`: false,
		`{"limits":{"cpu":"1","nvidia.com/gpu":"1"}}`:      false,
		`{"limits":{"cpu":"1"},"claims":[{"name":"gpu"}]}`: false,
		`{"limits":{"cpu":"1","memory":"lots"}}`:           false,
		`{"limits":{"CPU":"1"}}`:                           false,
	} {
		if c := (Container{Resources: []byte(resources)}); c.HasOnlyCPUAndMemory() != want {
			t.Errorf("%s: want %t", resources, want)
		}
	}
}

func TestContainersAreBounded(t *testing.T) {
	for count, want := range map[int]error{maxContainers: nil, maxContainers + 1: errTooManyContainers, 100_000: errTooManyContainers} {
		if _, err := Decode([]byte(`{"spec":{"containers":[{}` + strings.Repeat(",{}", count-1) + `]}}`)); !errors.Is(err, want) {
			t.Errorf("%d containers: %v", count, err)
		}
	}
}

// A quantity such as 1e-999999999 takes hours to parse, so the view must have none. This one would fail at once.
func TestDivisorOfADownwardFileIsNotParsed(t *testing.T) {
	const items = `{"items": [{"path": "cpu", "resourceFieldRef": {"divisor": "no quantity"}}]}`
	volumes := `[{"downwardAPI": ` + items + `}, {"projected": {"sources": [{"downwardAPI": ` + items + `}]}}]`
	if _, err := Decode([]byte(`{"spec": {"volumes": ` + volumes + `}}`)); err != nil {
		t.Error(err)
	}
}

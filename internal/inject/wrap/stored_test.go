package wrap

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/pod"
)

func TestFlagsSurviveLaterWebhooks(t *testing.T) {
	want := contract.Exec{
		Container: "web", Declared: []string{"A", "B"}, FromImage: true, Rotation: contract.Rotation{Refresh: time.Minute},
	}
	ours := append(want.Prefix(), "/app", "--refresh=1h")
	for name, c := range map[string]pod.Container{
		"as we wrote it":     {Command: ours},
		"behind a wrapper":   {Command: []string{"/wrapper"}, Args: ours},
		"in a shell":         {Command: []string{"sh", "-c", ". /env;exec " + strings.Join(ours, " ")}},
		"quoted in a shell":  {Command: []string{"sh", "-c"}, Args: []string{"'" + strings.Join(ours, "' '") + "'"}},
		"of a later release": {Command: slices.Insert(slices.Clone(ours), 3, "--later=1")},
	} {
		c.Name, c.VolumeMounts = "web", []corev1.VolumeMount{{Name: contract.BinVolume, MountPath: contract.BinDir}}
		if diff := cmp.Diff(want, Flags(&c)); diff != "" || !IsWrapped(&c) {
			t.Errorf("%s: wrapped is %t (-want +got):\n%s", name, IsWrapped(&c), diff)
		}
	}
	if got := Flags(&pod.Container{Name: "web", Command: []string{"/app", "--container=web", "--refresh=1h"}}); got.Refresh != 0 {
		t.Errorf("an app's own flags were read as ours: %+v", got)
	}
}

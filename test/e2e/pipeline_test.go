//go:build e2e

package e2e

import (
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/test/internal/harness"
)

const (
	hostileMessage = "Explain $(sm://" + outsidersSecret + ") in the manual"
	stepLabel      = "--labels=tekton.dev/taskRun=build"
)

func wantNoOutsidersRead(t *testing.T) {
	t.Helper()
	for _, call := range google.Calls() {
		if strings.Contains(call, path.Base(outsidersSecret)) {
			t.Errorf("an outsider's text caused %s", call)
		}
	}
}

func TestUnannotatedPipelineIsDenied(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t, viaServer, nil)
	for _, text := range []string{"--env=CHOSEN=sm://" + outsidersSecret, "--env=CHOSEN=" + hostileMessage, hostileMessage} {
		out, _ := ns.try("", "run", "app", "--image="+busyboxImage, stepLabel, text)
		harness.Contains(t, out, "denied", `keyferry/env: "NAME,NAME"`, "[reference-not-named]")
		if strings.Contains(out, "CHOSEN") || strings.Contains(out, outsidersSecret) {
			t.Errorf("the denial repeats the outsider's text: %s", out)
		}
	}

	const sentence = "sm://" + outsidersSecret + " is read twice"
	ns.kubectl("run", "app", "--image="+busyboxImage, stepLabel, "--restart=Never", "--env=TITLE="+sentence, "--", "env")
	harness.Contains(t, ns.outcome(), "Succeeded", sentence)
	wantNoOutsidersRead(t)
}

func TestOutsidersTextInAnEphemeralContainer(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t, viaServer, nil)
	ns.kubectl("run", "app", "--image="+busyboxImage, stepLabel, "--annotations=keyferry/env=USER", "--env=USER=sm://shop-prod/user")
	got := ns.debugOutput(
		corev1.EnvVar{Name: "USER", Value: "sm://shop-prod/user"},
		corev1.EnvVar{Name: "DB", Value: "$(USER): " + hostileMessage},
	)
	if want := "[entry $(DB)][alice: " + hostileMessage + "] alice: " + hostileMessage + "\n"; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
	wantNoOutsidersRead(t)
}

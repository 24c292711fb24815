package doctor

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/reference"
)

func TestRealPodsIdentityAndRoute(t *testing.T) {
	const (
		asNode      = "keyferry: this Pod reads secrets as its node [node-identity]\n"
		unreachable = "keyferry: the app was not started:\n- SECRET (s): no answer [store-unreachable]\n"
	)
	for _, c := range []struct {
		location, log, failure string
		unread                 error
		want, never            string
	}{
		{want: `ok the Pod has a Google identity of its own`, never: "warn"},
		{log: asNode, want: `warn the Pod uses its node's Google identity.*node-identity.*ok the Pod may read`, never: "of its own"},
		{log: asNode, failure: unreachable, want: `warn the Pod uses its node's.*fail the Pod reaches Google`, never: "of its own"},
		{unread: errors.New("forbidden"), want: `warn .*may be its node's.*pods/log`, never: "of its own"},
		{failure: unreachable, want: `Private Google Access`, never: "Private Service Connect"},
		{location: "europe-west1", failure: unreachable, want: `Private Service Connect`, never: "Private Google Access"},
	} {
		ended := &corev1.ContainerStateTerminated{Message: c.failure}
		if c.failure != "" {
			ended.ExitCode = 125
		}
		statuses := []corev1.ContainerStatus{{Name: referenceContainer, State: corev1.ContainerState{Terminated: ended}}}
		e := healthy(t)
		e.Secret = reference.Secret{Project: "p", Location: c.location, Name: "s"}
		e.run = &realRun{last: &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: statuses}}, log: c.log, unread: c.unread}
		var got string
		for _, r := range e.diagnose().Checks {
			got += fmt.Sprintln(r.Status, r.Title, r.Code, r.Cause, r.Fix)
		}
		if !regexp.MustCompile("(?s)"+c.want).MatchString(got) || strings.Contains(got, c.never) {
			t.Errorf("want %q and not %q in:\n%s", c.want, c.never, got)
		}
	}
}

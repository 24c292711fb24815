package conformance

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/register"
)

func TestEverySchemeReachesEveryExpression(t *testing.T) {
	// One that differs from sm:// in its first letter only, and others of each length that the guard treats apart.
	added := []string{"km://", "s3://", "gcs://", "kube://", "vault://"}
	for _, scheme := range added {
		if found := expressionsThatFind(t, scheme); found != nil {
			t.Errorf("%s is not in the grammar, but is found by: %q", scheme, found)
		}
	}

	want := expressionsThatFind(t, reference.SecretManager)
	if len(want) != 4*5+3*2*3 { // webhooks × Pods, and the guard's alignments × forms × holders
		t.Fatalf("sm:// is found only by: %q", want)
	}
	grammar := reference.Schemes
	t.Cleanup(func() { reference.Schemes = grammar })
	reference.Schemes = slices.Concat(grammar, added)
	for _, scheme := range reference.Schemes {
		if found := expressionsThatFind(t, scheme); !slices.Equal(found, want) {
			t.Errorf("%s is found only by: %q", scheme, found)
		}
	}
}

// expressionsThatFind names the webhook or the policy once for each form of the scheme that it finds.
func expressionsThatFind(t *testing.T, scheme string) (found []string) {
	name := strings.TrimSuffix(scheme, "://")
	inHook := podOfSize(1, 0, "")
	inHook.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{
		PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"$(" + scheme + "a/b)"}}},
	}
	pods := []*corev1.Pod{
		podOfSize(1, 1, scheme+"a/b"),
		podOfSize(1, 1, strings.ToUpper(scheme)+"a/b"),
		podOfSize(1, 1, "%24%28"+name+"%3A%2F%2Fa%2Fb%29"),
		podOfSize(1, 1, name+":$(REST)"),
		inHook,
	}
	for _, e := range entries(t) {
		for _, pod := range pods {
			if e.selects(pod) {
				found = append(found, e.name)
			}
		}
	}

	guard := newGuard(t)
	for _, before := range []string{"=", "a=", "ab="} { // base64's three alignments
		for _, form := range []string{scheme + "a/b", strings.ToUpper(name) + "%3A%2F%2Fa"} {
			for _, object := range holders(map[string]string{"a": before + form}) {
				if strings.HasPrefix(guard(object), "key a of ") {
					found = append(found, register.UnresolvedPolicy)
				}
			}
		}
	}
	return found
}

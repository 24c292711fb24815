// Package conformance calls the webhook through k8s.io/apiserver's own admission code.
package conformance

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/internal/webhook"
	"github.com/keyferry/keyferry/test/internal/harness"
)

func newHandler() http.Handler {
	return webhook.New(webhook.Settings{RunnerImage: harness.RunnerImage}, slog.New(slog.DiscardHandler))
}

// byHand is a webhook as people write one without keyferry manifest.
func byHand(url string, versions []string) registrationv1.MutatingWebhook {
	return registrationv1.MutatingWebhook{
		Name:         "keyferry.example.com",
		ClientConfig: registrationv1.WebhookClientConfig{URL: &url, CABundle: harness.Cert.PEM},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
		SideEffects:             new(registrationv1.SideEffectClassNoneOnDryRun),
		FailurePolicy:           new(registrationv1.Fail),
		ObjectSelector:          &metav1.LabelSelector{},
		AdmissionReviewVersions: versions,
	}
}

// newPlugin returns the API server's mutating plugin, with one webhook for every namespace.
func newPlugin(t *testing.T, webhook registrationv1.MutatingWebhook) *mutating.Plugin {
	t.Helper()
	webhook.NamespaceSelector = &metav1.LabelSelector{}
	client := fake.NewClientset(&registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "keyferry"},
		Webhooks:   []registrationv1.MutatingWebhook{webhook},
	})
	plugin, err := mutating.NewMutatingWebhook(nil)
	harness.Check(t, err)
	factory := informers.NewSharedInformerFactory(client, 0)
	plugin.SetExternalKubeClientSet(client)
	plugin.SetExternalKubeInformerFactory(factory)
	plugin.SetDrainedNotification(t.Context().Done())
	harness.Check(t, plugin.ValidateInitialization())
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	return plugin
}

// admit changes a Pod or a Deployment in place, as the API server does.
func admit(t *testing.T, plugin *mutating.Plugin, operation admission.Operation, object runtime.Object) error {
	return plugin.Admit(t.Context(), attributes(t, operation, object), admission.NewObjectInterfacesFromScheme(scheme.Scheme))
}

func attributes(t *testing.T, operation admission.Operation, object runtime.Object) admission.Attributes {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	harness.Check(t, err)
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	return admission.NewAttributesRecord(object, nil, kinds[0], "shop", "web", resource, "", operation,
		&metav1.CreateOptions{}, true, &user.DefaultInfo{Name: "author"})
}

func podWith(t *testing.T, value string) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	harness.Check(t, json.Unmarshal(podtest.WithValue(value), &pod))
	return &pod
}

func TestReviewVersions(t *testing.T) {
	for _, versions := range [][]string{{"v1"}, {"v1beta1"}, {"v1", "v1beta1"}, {"v1beta1", "v1"}} {
		t.Run(strings.Join(versions, ","), func(t *testing.T) {
			handler := newHandler()
			server := harness.ServeTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				harness.Contains(t, string(body), `"apiVersion":"admission.k8s.io/`+versions[0]+`"`)
				r.Body = io.NopCloser(bytes.NewReader(body))
				handler.ServeHTTP(w, r)
			}))
			defer server.Close()
			plugin := newPlugin(t, byHand(server.URL, versions))

			pod := podWith(t, "sm://shop-prod/db")
			harness.Check(t, admit(t, plugin, admission.Update, pod))
			if len(pod.Spec.InitContainers) > 0 {
				t.Error("an update was patched")
			}
			for range 2 {
				harness.Check(t, admit(t, plugin, admission.Create, pod))
				const want = "/keyferry/bin/keyferry-runner exec --container=web --format=9 --account=shop/default -- /app"
				if got := strings.Join(pod.Spec.Containers[0].Command, " "); got != want || len(pod.Spec.InitContainers) != 1 {
					t.Fatalf("command %q, with %d init containers", got, len(pod.Spec.InitContainers))
				}
			}

			harness.Check(t, admit(t, plugin, admission.Create, podWith(t, "plain")))
			err := admit(t, plugin, admission.Create, podWith(t, "sm://shop-prod"))
			if err == nil {
				t.Fatal("a malformed reference was admitted")
			}
			harness.Contains(t, err.Error(), `denied the request: container "web", variable "DB": malformed reference`)
		})
	}
}

//go:build e2e

package apiserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

const (
	pods    = "/api/v1/namespaces/shop/pods"
	runner  = `"/keyferry/bin/keyferry-runner"`
	refused = "refused: "
)

// apply registers, and checks that the API server stored just that.
func (k kube) apply(manifest string) {
	k.Helper()
	k.kubectl(manifest, "apply", "-f", "-")
	if out := k.kubectl(manifest, "apply", "-f", "-"); strings.Count(out, " unchanged\n") != strings.Count(out, ".k8s.io/keyferry") {
		k.Errorf("a second apply says:\n%s", out)
	}
	for document := range strings.SplitSeq(manifest, "---\n") {
		var applied, stored struct {
			APIVersion, Kind string
			Webhooks         []podtest.Object
		}
		harness.Check(k, yaml.Unmarshal([]byte(document), &applied))
		if applied.Webhooks == nil {
			continue
		}
		resource := strings.ToLower(applied.Kind) + "s"
		body, err := k.Client.RESTClient().Get().AbsPath("/apis", applied.APIVersion, resource, "keyferry").DoRaw(k.Context())
		harness.Check(k, err)
		harness.Check(k, json.Unmarshal(body, &stored))
		if diff := cmp.Diff(applied, stored); diff != "" {
			k.Errorf("(-applied +stored):\n%s", diff)
		}
	}
}

func deployment(value string, replicas int) []byte {
	return fmt.Appendf(nil, `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "shop"},
		"spec": {"replicas": %d, "selector": {"matchLabels": {"app": "web"}},
		"template": {"metadata": {"labels": {"app": "web"}}, "spec": %s}}}`, replicas, podSpec(value))
}

func podSpec(value string) string {
	return fmt.Sprintf(`{"containers": [{"name": "web", "image": "app", "env": [{"name": "DB", "value": %q}]}]}`, value)
}

func TestEveryKubernetesVersion(t *testing.T) {
	for version, kubeVersions := range map[string][]string{
		"1.17.5": {"1.17", "1.15"}, "1.21.2": {"1.21", "1.15"}, // 1.15 gives the v1beta1 registration
		"1.25.3": {"1.25"}, "1.29.4": {"1.29"}, cluster.Version: {"1.34"}, cluster.Newest: {cluster.Newest},
	} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			k := start(t, version)
			var sent atomic.Value
			handler := newHandler()
			url := k.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				var review struct{ APIVersion string }
				_ = json.Unmarshal(body, &review)
				sent.Store(review.APIVersion)
				r.Body = io.NopCloser(bytes.NewReader(body))
				handler.ServeHTTP(w, r)
			}))

			for _, kubeVersion := range kubeVersions {
				for _, order := range []string{"v1,v1beta1", "v1beta1,v1"} {
					k.apply(k.manifest(url, "--kube-version", kubeVersion, "--review-versions", order))
					first, _, _ := strings.Cut(order, ",")
					k.eventually(func() string {
						return fmt.Sprint(k.create(pods, podtest.WithValue("sm://p/s"))(), " in ", sent.Load(), ".")
					},
						runner, "in admission.k8s.io/"+first+".")
					k.eventually(k.create(pods, podtest.WithValue("sm://p")), refused, `"wrap.pods.keyferry" denied`, "malformed reference")
					k.eventually(k.create("/apis/apps/v1/namespaces/shop/deployments", deployment("sm://p", 1)),
						refused, "malformed reference")
				}
				if out, code := k.keyferry("doctor", "-n", "shop"); code != 0 || strings.Count(out, "ok    ") < 8 || strings.Contains(out, "warn  ") {
					t.Errorf("doctor exits %d:\n%s", code, out)
				}
				k.unregister()
			}
		})
	}
}

func TestRegistration(t *testing.T) {
	t.Parallel()
	shared := start(t, cluster.Version)
	url := shared.serve(newHandler())
	run := func(name string, test func(k kube)) {
		t.Run(name, func(t *testing.T) {
			k := kube{t, shared.Cluster}
			defer k.unregister()
			test(k)
		})
	}
	with := func(metadata string) []byte {
		return bytes.Replace(podtest.WithValue("sm://p/s"), []byte(`"metadata":{`), []byte(`"metadata":{`+metadata+","), 1)
	}

	run("the webhook is down", func(k kube) {
		k.apply(k.manifest("https://127.0.0.1:"+harness.FreePort(), "--exclude-namespace", "default"))
		k.eventually(k.create(pods, podtest.WithValue("sm://p/s")), refused, "connection refused")
		for _, created := range []func() string{
			k.create(pods, podtest.WithValue("plain")),
			k.create(pods, with(`"annotations":{"keyferry/skip":"*"}`)),
			k.create("/api/v1/namespaces/kube-system/pods", podtest.WithValue("sm://p/s")),
			k.create("/api/v1/namespaces/default/pods", podtest.WithValue("sm://p/s")),
			k.create("/apis/apps/v1/namespaces/shop/deployments", deployment("sm://p", 1)),
		} {
			harness.Contains(k, created(), "created: ")
		}
	})

	run("a Pod that only mounts an object runs while the webhook is down", func(k kube) {
		k.kubectl("", "label", "namespace", "shop", "keyferry/wrap=auto")
		defer k.kubectl("", "label", "namespace", "shop", "keyferry/wrap-")
		mounting := inConfigMap.pod("web", readers["volume"])
		k.apply(k.manifest(url))
		k.eventually(k.tryPut("shop", mounting), "--copy=/conf")
		k.apply(k.manifest("https://127.0.0.1:" + harness.FreePort()))
		k.eventually(k.create(pods, podtest.WithValue("sm://p/s")), refused)
		harness.Contains(k, k.tryPut("shop", mounting)(), "stored: ")
	})

	run("opt-in", func(k kube) {
		k.apply(k.manifest(url, "--opt-in"))
		k.eventually(k.create(pods, with(`"labels":{"keyferry/inject":"true"}`)), runner)
		if out := k.eventually(k.create(pods, podtest.WithValue("sm://p/s")), "created: "); strings.Contains(out, runner) {
			k.Error("a Pod that did not opt in was wrapped")
		}
		bad := deployment("sm://p", 1)
		optedIn := bytes.Replace(bad, []byte(`{"labels": {`), []byte(`{"labels": {"keyferry/inject": "true", `), 1)
		k.eventually(k.create("/apis/apps/v1/namespaces/shop/deployments", optedIn), refused, "malformed reference")
		k.eventually(k.create("/apis/apps/v1/namespaces/shop/deployments", bad), "created: ")
	})

	run("workloads", func(k kube) {
		k.kubectl(string(deployment("sm://p", 1)), "apply", "-f", "-")
		k.apply(k.manifest(url))
		template := `"template": {"metadata": {"labels": {"a": "b"}}, "spec": ` +
			strings.Replace(podSpec("sm://p"), "{", `{"restartPolicy": "POLICY",`, 1) + "}"
		app := `"selector": {"matchLabels": {"a": "b"}}, ` + strings.Replace(template, "POLICY", "Always", 1)
		job := strings.Replace(template, "POLICY", "Never", 1)
		for kind, spec := range map[string]string{
			"apps/v1 Deployment": app, "apps/v1 StatefulSet": app, "apps/v1 DaemonSet": app, "apps/v1 ReplicaSet": app,
			"batch/v1 Job": job, "batch/v1 CronJob": `"schedule": "@daily", "jobTemplate": {"spec": {` + job + "}}",
		} {
			version, kind, _ := strings.Cut(kind, " ")
			object := fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": "new"}, "spec": {%s}}`, version, kind, spec)
			k.eventually(k.create("/apis/"+version+"/namespaces/shop/"+strings.ToLower(kind)+"s", object),
				refused, `container "web", variable "DB": malformed`)
		}
		harness.Contains(k, k.kubectl(string(deployment("sm://p", 2)), "apply", "-f", "-"),
			"configured", "Warning: new Pods will be denied")
		out, _ := k.Kubectl(string(deployment("sm://q", 2)), "apply", "-f", "-")
		harness.Contains(k, out, "denied the request")
	})

	run("a later webhook adds a reference", func(k kube) {
		later := k.serve(reply(func(uid string) podtest.Object {
			patch := `[{"op": "add", "path": "/spec/containers/-",
				"value": {"name": "added", "image": "a", "command": ["a"], "env": [{"name": "DB", "value": "sm://p/s"}]}}]`
			return review("AdmissionReview", podtest.Object{"uid": uid, "allowed": true, "patchType": "JSONPatch", "patch": []byte(patch)})
		}))
		k.apply(k.manifest(url))
		k.kubectl(byHand("later", later), "apply", "-f", "-")
		k.eventually(k.create(pods, podtest.WithValue("plain")), refused,
			`"validate.pods.keyferry" denied`, `container "added", variable "DB"`)
		// The way out that the denial gives.
		asked := bytes.Replace(with(`"annotations":{"keyferry/wrap":"auto"}`), []byte("sm://p/s"), []byte("plain"), 1)
		k.eventually(k.create(pods, asked), "created: ", "--container=added")
	})
}

func TestOtherSchemesWithTheWebhookDown(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(k kube) {
		k.eventually(k.create(pods, podtest.WithValue("sm://p/s")), refused, "connection refused")
		for _, place := range []struct{ metadata, container string }{
			{container: `, "args": ["TEXT"]`},
			{container: `, "env": [{"name": "A", "value": "TEXT"}]`},
			{container: `, "lifecycle": {"postStart": {"exec": {"command": ["login", "TEXT"]}}}`},
			{container: `, "livenessProbe": {"httpGet": {"port": 80, "path": "TEXT"}}`},
			{container: `, "readinessProbe": {"httpGet": {"port": 80, "httpHeaders": [{"name": "A", "value": "TEXT"}]}}`},
			{metadata: `, "annotations": {"a": "TEXT"}`},
		} {
			pod := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"%s},
				"spec": {"containers": [{"name": "web", "image": "app"%s}]}}`, place.metadata, place.container)
			for text, want := range map[string]string{
				"--token=aws+sm://prod/a/b": "created: ", "aws-sm://prod/a": "created: ", "/?q=apm%3A%22svc%22": "created: ",
				"sm://p/s": "connection refused", "PASSWORD sm://p/s": "connection refused", "/?a=sm%3A%2F%2Fp%2Fs": "connection refused",
			} {
				harness.Contains(k, k.create(pods, []byte(strings.Replace(pod, "TEXT", text, 1)))(), want)
			}
		}
	})
}

// byHand returns a registration that leaves every default to the API server.
func byHand(name, url string) string {
	return string(podtest.JSON(podtest.Object{
		"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": podtest.Object{"name": name},
		"webhooks": []podtest.Object{{
			"name": name + ".example.com", "clientConfig": podtest.Object{"url": url, "caBundle": harness.Cert.PEM},
			"rules": []podtest.Object{{"apiGroups": []string{""}, "apiVersions": []string{"v1"},
				"resources": []string{"pods"}, "operations": []string{"CREATE", "UPDATE"}}},
			"sideEffects": "NoneOnDryRun", "admissionReviewVersions": []string{"v1"},
		}},
	}))
}

func review(kind string, response podtest.Object) podtest.Object {
	return podtest.Object{"apiVersion": "admission.k8s.io/v1", "kind": kind, "response": response}
}

// reply is some other webhook.
func reply(answer func(uid string) podtest.Object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Request struct{ UID string } }
		_ = json.NewDecoder(r.Body).Decode(&review)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(podtest.JSON(answer(review.Request.UID)))
	}
}

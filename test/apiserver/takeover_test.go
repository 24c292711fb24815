//go:build e2e

package apiserver

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/keyferry/keyferry/internal/testing/testcert"
	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

const (
	mutating    = "mutatingwebhookconfiguration/keyferry"
	asksForCA   = "cert-manager.io/inject-ca-from"
	theirsAlone = `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: keyferry},
  webhooks: [{name: added.example.com, clientConfig: {url: "https://127.0.0.1:9"}, sideEffects: None, admissionReviewVersions: [v1]}]}`
)

// content returns the webhooks of both configurations, and the annotations that install writes only at times.
func (k kube) content() []string {
	k.Helper()
	const format = `--output=jsonpath={range .items[*]}{.metadata.annotations.keyferry/delivery-detected} {.webhooks}{end}`
	return strings.Split(k.kubectl("", "get", configurations, format), ",")
}

func TestInstallTakesOverWhoeverWroteBefore(t *testing.T) {
	for _, version := range []string{"1.21.2", cluster.Newest} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			shared := start(t, version)
			url := shared.serve(newHandler())
			flags := to(url, "--delivery=init")
			shared.install(flags, "exit 0")
			want := shared.content()
			shared.unregister()

			// The earlier registration has a Service, which cannot be merged with a URL, and annotations of ours and of the user's.
			earlier := string(harness.ReadFile(t, "internal/doctor/testdata/released.yaml"))
			earlier = regexp.MustCompile(`url: https://WEBHOOK_HOST/TOKEN(.*)`).ReplaceAllString(earlier, "service: {namespace: kube-system, name: b, path: $1}")
			earlier = strings.ReplaceAll(earlier, "\n  annotations:\n", "\n  annotations:\n    keyferry/delivery-detected: init\n    "+asksForCA+": a/b\n")
			if version != cluster.Newest { // a server-side apply refuses a field that the cluster lacks
				earlier = regexp.MustCompile(`(?s)  matchConditions:.*?(  matchPolicy:)`).ReplaceAllString(earlier, "$1")
			}
			store := func(k kube, args ...string) { k.kubectl(earlier, append(args, "--validate=false", "-f", "-")...) }
			for name, write := range map[string]func(k kube){
				"kubectl apply":      func(k kube) { store(k, "apply") },
				"server-side apply":  func(k kube) { store(k, "apply", "--server-side=true") },
				"an earlier install": func(k kube) { store(k, "create", "--save-config", "--field-manager=keyferry") },
				"no managedFields": func(k kube) {
					store(k, "create")
					k.kubectl("", "patch", mutating, "--type=merge", "--patch", `{"metadata": {"managedFields": [{}]}}`)
				},
				"edits by others": func(k kube) {
					k.install(flags, "exit 0")
					k.kubectl("", "annotate", mutating, asksForCA+"=a/b")
					k.kubectl(theirsAlone, "apply", "--server-side", "--field-manager=operator", "-f", "-")
					k.kubectl("", "patch", mutating, "--patch",
						`{"webhooks": [{"name": "wrap.pods.keyferry", "objectSelector": {"matchLabels": {"a": "b"}}}]}`)
				},
			} {
				t.Run(name, func(t *testing.T) {
					k := kube{t, shared.Cluster}
					defer k.unregister()
					write(k)
					before := k.versions(configurations)
					if out, code := k.keyferry(append([]string{"install", "--dry-run"}, flags...)...); code != 0 || k.versions(configurations) != before {
						t.Fatalf("a dry run wrote, or failed: %s", out)
					}
					phrases := []string{"ok    the registration is as it was applied", "exit 0"}
					if name == "edits by others" {
						phrases = append(phrases, "edits by hand: dropped (objectSelector of wrap.pods.keyferry, the webhook added.example.com)")
					}
					k.install(flags, phrases...)
					if diff := cmp.Diff(want, k.content()); diff != "" {
						t.Errorf("(-a new install +this one):\n%s", diff)
					}
					harness.Contains(k, k.kubectl("", "get", mutating, "--output=jsonpath={.metadata.annotations}"), asksForCA+`":"a/b"`)
					k.install(nil, nothingToDo, "exit 0")
				})
			}
		})
	}
}

func TestKubectlGoesOnFromInstall(t *testing.T) {
	for _, version := range []string{"1.21.2", cluster.Newest} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			k := start(t, version)
			url := k.serve(newHandler())
			manifest := k.manifest(url, "--kube-version="+version)
			k.kubectl(manifest, "apply", "-f", "-")
			want := k.content()
			for _, how := range []string{"--server-side=false", "--server-side=true"} {
				k.install([]string{"--opt-in"}, "delivery: init", "exit 0")
				k.kubectl(manifest, "apply", how, "-f", "-")
				if diff := cmp.Diff(want, k.content()); diff != "" {
					t.Errorf("with %s (-the manifest +stored):\n%s", how, diff)
				}
			}
		})
	}
}

func TestInstallKeepsAnInjectedCA(t *testing.T) {
	t.Parallel()
	k := start(t, cluster.Version)
	k.install(to(k.serve(newHandler())), "exit 0")
	rotated := base64.StdEncoding.EncodeToString(append(testcert.New().PEM, harness.Cert.PEM...))
	for object, webhooks := range map[string]int{mutating: 4, "validatingwebhookconfiguration/keyferry": 3} {
		for i := range webhooks {
			patch := fmt.Sprintf(`[{"op": "add", "path": "/webhooks/%d/clientConfig/caBundle", "value": %q}]`, i, rotated)
			k.kubectl("", "patch", object, "--field-manager=cainjector", "--type=json", "--patch", patch)
		}
	}
	bundles := func() int { return strings.Count(strings.Join(k.content(), ","), rotated) }
	k.install([]string{"--opt-in"}, "ca-bundle: a private CA (kept", "exit 0")
	if got := bundles(); got != 7 {
		t.Errorf("%d webhooks have the injected CA", got)
	}
	k.install([]string{"--ca-bundle="}, "ca-bundle: none (as you asked)")
	if got := bundles(); got != 0 {
		t.Errorf("%d webhooks have a CA that was cleared", got)
	}
}

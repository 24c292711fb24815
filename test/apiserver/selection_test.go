//go:build e2e

package apiserver

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// podMounting returns a Pod that mounts each volume at a path of its name.
func podMounting(volumes ...string) []byte {
	var mounts []string
	for _, volume := range volumes {
		var v struct{ Name string }
		_ = json.Unmarshal([]byte(volume), &v)
		mounts = append(mounts, fmt.Sprintf(`{"name": %q, "mountPath": "/%[1]s"}`, v.Name))
	}
	return fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"volumes": [%s],
		"serviceAccountName": "default",
		"containers": [{"name": "web", "image": "app", "command": ["/app"], "volumeMounts": [%s]}]}}`,
		strings.Join(volumes, ","), strings.Join(mounts, ","))
}

var fileFlag = regexp.MustCompile(`--(copy-found|copy|check)=[^"]*`)

// fileFlags returns a function that tries the Pod, and gives what its runner is told of its mounts.
func (k kube) fileFlags(pod []byte) func() string {
	return func() string {
		return fmt.Sprint(slices.Sorted(slices.Values(fileFlag.FindAllString(k.create(pods, pod)(), -1))))
	}
}

// labelled returns the names of the namespace's objects that are said to have references.
func (k kube) labelled() string {
	return fmt.Sprint(strings.Fields(k.kubectl("", "get", "secrets,configmaps", "-n=shop", "-l=keyferry/references=true", "-o=name")))
}

func (k kube) store(objects string, flags ...string) string {
	k.Helper()
	return k.kubectl(objects, append([]string{"apply", "-n=shop", "-f", "-"}, flags...)...)
}

const withReferences = `{apiVersion: v1, kind: Secret, metadata: {name: keys}, data: {db: c206Ly9wL3M=, plain: aHVudGVyMg==}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: conf, labels: {app: web}}, data: {a.conf: "url redis://:sm%3A%2F%2Fp%2Fs@cache", b: text}}`

func TestClusterSelectsVolumes(t *testing.T) {
	t.Parallel()
	k := start(t, cluster.Newest)
	k.kubectl("", "label", "namespace", "shop", "keyferry/wrap=auto")
	k.store(`{apiVersion: v1, kind: Secret, metadata: {name: early}, stringData: {db: "sm://p/s"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: plain}, stringData: {db: hunter2}}`)
	url := k.serve(newHandler())
	k.install(to(url), "label Secret/early", "ok    the cluster selects", "exit 0")
	k.install(nil, nothingToDo)
	k.eventually(func() string {
		return k.store(withReferences, "--dry-run=server", "-o=jsonpath={..labels}")
	}, "keyferry/references")

	k.store(withReferences)
	harness.Contains(t, k.labelled(), "[secret/early secret/keys configmap/conf]")
	for _, flag := range []string{"--server-side=false", "--server-side"} {
		k.store(withReferences, flag)
		if out, err := k.Kubectl(withReferences, "diff", "-n=shop", flag, "-f", "-"); err != nil {
			t.Errorf("with %s there is drift:\n%s", flag, out)
		}
	}

	for _, c := range []struct {
		size      int
		reference string
	}{{0, "SM://p/s"}, {0, "# sm://p/s"}, {0, "${X:-sm://p/s}"}, {0, "a+sm%3A%2F%2Fp%2Fs"},
		{112_000, "berglas:%2f%2Fb%2Fo"}, {1<<20 - 20, "pm://p/s"}, {1<<20 - 20, "berglas://b/o"}} {
		for offset := range 3 {
			text, meta := strings.Repeat(" ", c.size+offset)+c.reference, metav1.ObjectMeta{Name: "large"}
			dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
			secret, err := k.Client.CoreV1().Secrets("shop").Create(t.Context(),
				&corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"a": text}}, dryRun)
			harness.Check(t, err)
			configMap, err := k.Client.CoreV1().ConfigMaps("shop").Create(t.Context(),
				&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"a": text}}, dryRun)
			harness.Check(t, err)
			if secret.Labels == nil || configMap.Labels == nil {
				t.Errorf("%s after %d bytes gives a Secret %v, and a ConfigMap %v", c.reference, c.size+offset, secret.Labels, configMap.Labels)
			}
		}
	}

	k.eventually(k.fileFlags(podMounting(
		`{"name": "early", "secret": {"secretName": "early"}}`,
		`{"name": "plain", "secret": {"secretName": "plain"}}`,
		`{"name": "key", "secret": {"secretName": "keys", "items": [{"key": "db", "path": "db"}]}}`,
		`{"name": "other-key", "secret": {"secretName": "keys", "items": [{"key": "plain", "path": "plain"}]}}`,
		`{"name": "conf", "configMap": {"name": "conf"}}`,
		`{"name": "same-name", "configMap": {"name": "keys"}}`,
		`{"name": "both", "projected": {"sources": [{"secret": {"name": "keys"}}, {"configMap": {"name": "conf"}}]}}`,
		`{"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}`,
	)), "[--check=other-key,/other-key --check=plain,/plain --check=same-name,/same-name "+
		"--copy-found=/both --copy-found=/conf --copy-found=/early --copy-found=/key]")

	t.Run("a volume that a later webhook adds is checked", func(t *testing.T) {
		k := kube{t, k.Cluster}
		later := k.serve(reply(func(uid string) podtest.Object {
			patch := `[{"op": "add", "path": "/spec/volumes/-", "value": {"name": "added", "configMap": {"name": "conf"}}},
				{"op": "add", "path": "/spec/containers/0/volumeMounts/-", "value": {"name": "added", "mountPath": "/added"}}]`
			return review("AdmissionReview", podtest.Object{"uid": uid, "allowed": true, "patchType": "JSONPatch", "patch": []byte(patch)})
		}))
		k.kubectl(byHand("later", later), "apply", "-f", "-")
		defer k.kubectl("", "delete", "mutatingwebhookconfiguration/later")
		k.eventually(k.create(pods, podMounting(`{"name": "keys", "secret": {"secretName": "keys"}}`)),
			`"keyferry/found-files":"keys"`, "--copy-found=/keys", "--check=added,/added")
	})

	t.Run("a reinstall", func(t *testing.T) {
		k := kube{t, k.Cluster}
		k.kubectl("", "delete", everyKind, "--selector=app.kubernetes.io/name=keyferry")
		k.eventually(func() string {
			k.store(`{apiVersion: v1, kind: ConfigMap, metadata: {name: between}, data: {a: "sm://p/s"}}`)
			defer k.kubectl("", "delete", "-n=shop", "configmap/between")
			return k.labelled()
		}, "[secret/early secret/keys configmap/conf]")
		k.install(to(url), "exit 0")
		k.eventually(func() string {
			k.kubectl("", "delete", "-n=shop", "configmap/after", "--ignore-not-found")
			k.store(`{apiVersion: v1, kind: ConfigMap, metadata: {name: after}, data: {a: "sm://p/s"}}`)
			return k.fileFlags(podMounting(`{"name": "after", "configMap": {"name": "after"}}`))()
		}, "[--copy-found=/after]")
	})

	k.kubectl("", "patch", "-n=shop", "secret/keys", `--patch={"stringData": {"db": "real"}}`)
	k.kubectl("", "patch", "-n=shop", "configmap/conf", `--patch={"data": {"a.conf": null}}`)
	harness.Contains(t, k.labelled(), "[secret/early configmap/after]")

	// A namespace that gets its label later has objects that the policy has not seen.
	k.kubectl("", "label", "namespace", "shop", "keyferry/wrap-", "keyferry/guard=off")
	k.eventually(func() string {
		k.kubectl("", "delete", "-n=shop", "secret/late", "--ignore-not-found")
		k.store(`{apiVersion: v1, kind: Secret, metadata: {name: late}, stringData: {db: "sm://p/s"}}`)
		return k.labelled()
	}, "[secret/early configmap/after]")
	k.kubectl("", "label", "namespace", "shop", "keyferry/wrap=auto")
	k.eventually(k.doctor(), "shop/Secret/late", "[selection-missing]", "keyferry install")
}

//go:build e2e

package apiserver

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// A reader is a Pod that takes the object db. In its fields, KIND is secret or configMap, and NAME is that kind's field for a name.
type reader struct {
	metadata, container, spec string
	// want is the end of both sides' denial, or empty if they allow it. unseen stands for each side's own advice.
	want string
}

const (
	volume    = `volumes: [{name: conf, KIND: {NAME: db}}]`
	withToken = `volumes: [{name: conf, projected: {sources: [{serviceAccountToken: {path: t}}, {KIND: {name: db}}]}}]`
	mount     = `volumeMounts: [{name: conf, mountPath: /conf}]`
	envFrom   = `envFrom: [{KINDRef: {name: db}}]`
	binMount  = `{name: keyferry-bin, mountPath: /keyferry/bin}`
	withBin   = `volumes: [{name: conf, KIND: {NAME: db}}, {name: keyferry-bin, emptyDir: {}}]`
	leftAlone = `annotations: {keyferry/unresolved: why}`
	unseen    = "; UNSEEN"
)

var readers = map[string]reader{
	"volume":     {"", mount, volume, "volume conf" + unseen},
	"projection": {"", mount, `volumes: [{name: conf, projected: {sources: [{KIND: {name: db}}]}}]`, "volume conf" + unseen},
	"item":       {"", mount, `volumes: [{name: conf, KIND: {NAME: db, items: [{key: password, path: p}]}}]`, "volume conf" + unseen},
	"env-from":   {"", envFrom, "", "the variables of container app" + unseen},
	"env":        {"", `env: [{name: A, valueFrom: {KINDKeyRef: {name: db, key: password}}}]`, "", "container app" + unseen},
	"init":       {"", "", `initContainers: [{name: first, image: a, ` + envFrom + `}]`, "container first" + unseen},
	"inspected":  {"", `volumeMounts: [{name: conf, mountPath: /conf}, ` + binMount + `]`, withBin, "volume conf" + unseen},
	"named":      {`annotations: {keyferry/files: "-*, conf"}`, mount, volume, "volume conf" + unseen},
	"other-skip": {`annotations: {keyferry/skip: "proxy", keyferry/guard: "off"}`, mount, volume, "volume conf" + unseen},
	"not-true":   {`labels: {keyferry/resolved: "false"}`, mount, volume, "volume conf" + unseen},

	"left-volume":    {leftAlone, mount, volume, `volume conf; annotate the Pod with keyferry/files: "conf" to copy the volume, or "-conf"`},
	"left-variables": {leftAlone, envFrom, "", `container app; annotate the Pod with keyferry/wrap: "app", or with keyferry/skip: "app"`},
	"token":          {"", mount, withToken, "volume conf; a projection with a token cannot be copied, so move"},

	"other-object":  {"", mount, `volumes: [{name: conf, KIND: {NAME: other}}]`, ""},
	"other-item":    {"", mount, `volumes: [{name: conf, KIND: {NAME: db, items: [{key: user, path: p}]}}]`, ""},
	"other-key":     {"", `env: [{name: A, valueFrom: {KINDKeyRef: {name: db, key: user}}}]`, "", ""},
	"not-mounted":   {"", "", volume, ""},
	"account":       {"", `volumeMounts: [{name: conf, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]`, withToken, ""},
	"wrapped":       {"", envFrom + `, volumeMounts: [{name: conf, mountPath: /keyferry/src/0}, ` + binMount + `]`, withBin, ""},
	"ours":          {"", "", volume + `, initContainers: [{name: keyferry-files-app, image: a, ` + mount + `}]`, ""},
	"resolved":      {`labels: {keyferry/resolved: "true"}`, mount, volume, ""},
	"skipped":       {`annotations: {keyferry/skip: "proxy, app"}`, mount + ", " + envFrom, volume, ""},
	"all-skipped":   {`annotations: {keyferry/skip: " * "}`, mount + ", " + envFrom, volume, ""},
	"text-kept":     {`annotations: {keyferry/files: "other, -conf"}`, mount, withToken, ""},
	"all-text-kept": {`annotations: {keyferry/files: "-*"}`, mount, volume, ""},
	"engine":        {"", `env: [{name: ARGO_TEMPLATE, valueFrom: {KINDKeyRef: {name: db, key: password}}}]`, "", ""},
}

// A holder is one of the three ways to store a value.
type holder struct{ kind, field string }

var (
	inSecret, inConfigMap = holder{"Secret", "data"}, holder{"ConfigMap", "data"}
	holders               = []holder{inSecret, inConfigMap, {"ConfigMap", "binaryData"}}
)

// object returns the object db, with a user and this password.
func (h holder) object(user, password string) string {
	if h != inConfigMap {
		user, password = base64.StdEncoding.EncodeToString([]byte(user)), base64.StdEncoding.EncodeToString([]byte(password))
	}
	return fmt.Sprintf(`{apiVersion: v1, kind: %s, metadata: {name: db}, %s: {user: %q, password: %q}}`, h.kind, h.field, user, password)
}

func (h holder) pod(name string, r reader) string {
	fields := strings.NewReplacer("KIND", "secret", "NAME", "secretName")
	if h != inSecret {
		fields = strings.NewReplacer("KIND", "configMap", "NAME", "name")
	}
	return fields.Replace(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, %s},
  spec: {serviceAccountName: a, containers: [{name: app, image: a, command: [/app], %s}], %s}}`, name, r.metadata, r.container, r.spec))
}

// put creates or replaces an object, and gives it or the refusal. It is quicker than kubectl.
func (k kube) put(namespace, object string, dryRun ...string) string {
	names := regexp.MustCompile(`kind: (\w+), metadata: {name: ([\w-]+)`).FindStringSubmatch(object)
	request := k.Client.CoreV1().RESTClient().Patch("application/apply-patch+yaml").Namespace(namespace).
		Resource(strings.ToLower(names[1])+"s").Name(names[2]).Param("fieldManager", "test").Body([]byte(object))
	for _, mode := range dryRun {
		request.Param("dryRun", mode)
	}
	result := request.Do(k.Context())
	if err := result.Error(); err != nil {
		return fmt.Sprint("refused: ", err)
	}
	body, _ := result.Raw()
	return "stored: " + string(body)
}

func (k kube) tryPut(namespace, object string) func() string {
	return func() string { return k.put(namespace, object, "All") }
}

func (k kube) mustPut(namespace string, objects ...string) {
	k.Helper()
	for _, object := range objects {
		k.eventually(func() string { return k.put(namespace, object) }, "stored: ")
	}
}

func (k kube) addLabelled(namespace string) {
	k.Helper()
	k.kubectl(`{apiVersion: v1, kind: Namespace, metadata: {name: `+namespace+`, labels: {keyferry/wrap: auto, keyferry/guard: "off"}}}`,
		"create", "-f", "-")
}

// withPoliciesAlone runs a test on both versions. No webhook is registered, so each Pod is stored as it is written.
func withPoliciesAlone(t *testing.T, flags []string, test func(k kube)) {
	t.Parallel()
	onBothVersions(t, func(k kube) {
		k.kubectl("", "delete", configurations, "--all")
		k.addLabelled("ready")
		k.mustPut("ready", inConfigMap.object("app", "sm://p/s"))
		optedIn := reader{metadata: `labels: {keyferry/inject: "true"}`, container: envFrom}
		k.eventually(k.tryPut("ready", inConfigMap.pod("web", optedIn)), "[webhook-missed]")
		test(k)
	}, flags...)
}

func TestANewPodThatWouldGetTheText(t *testing.T) {
	withPoliciesAlone(t, []string{"--guard=off"}, func(k kube) {
		for i, h := range holders {
			namespace := fmt.Sprint("n", i)
			k.addLabelled(namespace)
			k.mustPut(namespace, h.object("app", "sm://p/s"))
			k.eventually(k.tryPut(namespace, h.pod("web", readers["volume"])), "refused: ")
			for name, r := range readers {
				want := []string{"stored: "}
				if r.want != "" {
					want = []string{"Pod/" + name + " would get a reference in " + h.kind + "/db as text, through ",
						strings.Replace(r.want, "UNSEEN", "wait for the webhook", 1)}
				}
				harness.Contains(k, k.tryPut(namespace, h.pod(name, r))(), want...)
			}
			step := reader{metadata: "labels: {tekton.dev/taskRun: a}", container: mount, spec: volume}
			harness.Contains(k, k.tryPut(namespace, h.pod("step", step))(), map[string]string{"Secret": "refused: ", "ConfigMap": "stored: "}[h.kind])

			k.mustPut(namespace, h.object("app", "# see sm://p/s\nwasm://a"))
			k.eventually(k.tryPut(namespace, h.pod("web", readers["volume"])), "stored: ")
		}
		k.mustPut("shop", inSecret.object("app", "sm://p/s"))
		k.mustPut("shop", inSecret.pod("unlabelled", readers["volume"]))
	})
}

func TestAWriteThatAPodWouldGetAsText(t *testing.T) {
	withPoliciesAlone(t, []string{"--guard=off"}, func(k kube) {
		for i, h := range holders {
			namespace := fmt.Sprint("n", i)
			k.addLabelled(namespace)
			write := k.tryPut(namespace, h.object("app", `{"url": "redis://:sm:\/\/p\/s@cache"}`))
			remove := func(pods ...string) { k.kubectl("", append([]string{"delete", "-n", namespace, "pods"}, pods...)...) }
			for name, r := range readers {
				if r.want == "" { // these stay, so none may cause a denial below
					k.mustPut(namespace, h.pod(name, r))
				}
			}
			for name, r := range readers {
				if r.want != "" {
					k.mustPut(namespace, h.pod(name, r))
					k.eventually(write, "Pod/"+name+" would get a reference in "+h.kind+"/db as text, through ",
						strings.Replace(r.want, "UNSEEN", "restart the Pod, and apply this again; if it cannot start without", 1))
					harness.Check(k, k.Client.CoreV1().RESTClient().Delete().Namespace(namespace).Resource("pods").Name(name).Do(k.Context()).Error())
				}
			}
			k.eventually(write, "stored: ")

			// A reference that is there already does not stop a write to another key.
			k.kubectl("", "label", "namespace", namespace, "keyferry/wrap-")
			k.mustPut(namespace, h.object("app", "sm://p/s"), h.pod("old", reader{"finalizers: [example.com/wait]", mount, volume, ""}))
			k.kubectl("", "label", "namespace", namespace, "keyferry/wrap=auto")
			k.eventually(write, "Pod/old", "apply this again; if another webhook", "[pod-needs-restart]")
			k.mustPut(namespace, h.object("admin", "sm://p/s"), h.object("admin", "# see sm://p/s"))

			remove("old", "--wait=false")
			k.eventually(write, "stored: ")
			for _, phase := range []string{"Succeeded", "Failed"} {
				name := strings.ToLower(phase)
				k.mustPut(namespace, h.pod(name, readers["volume"]))
				k.eventually(write, "Pod/"+name)
				k.kubectl("", "patch", "-n", namespace, "pod", name, "--subresource=status", `--patch={"status": {"phase": "`+phase+`"}}`)
				k.eventually(write, "stored: ")
			}
		}
	})
}

func TestPoliciesLeaveWhatOptInLeaves(t *testing.T) {
	withPoliciesAlone(t, []string{"--opt-in"}, func(k kube) {
		k.mustPut("ready", inConfigMap.pod("out", readers["volume"]), inConfigMap.object("app", "sm://p/other"), inConfigMap.object("app", "a"))
		k.mustPut("ready", inConfigMap.pod("in", reader{metadata: `labels: {keyferry/inject: "true"}`, container: envFrom}))
		k.eventually(k.tryPut("ready", inConfigMap.object("app", "sm://p/s")), "Pod/in ")
	})
}

func TestTheAdviceWorks(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(k kube) {
		k.addLabelled("auto")
		k.mustPut("auto", inSecret.object("app", "sm://p/s"))
		try := func(r reader) func() string { return k.tryPut("auto", inSecret.pod("web", r)) }

		// While the webhook is down, a Pod starts unless it needs it.
		k.eventually(try(readers["volume"]), "[webhook-missed]")
		k.eventually(try(readers["env-from"]), "auto.pods.keyferry")
		k.eventually(try(readers["resolved"]), "auto.pods.keyferry")
		k.eventually(try(readers["other-object"]), "stored: ")
		k.eventually(try(reader{metadata: leftAlone, container: "env: [{name: LOG_FILE, value: /log}]"}), "stored: ")

		k.kubectl(k.manifest(k.serve(newHandler())), "apply", "-f", "-")
		k.eventually(try(readers["volume"]), "/keyferry/src/0", `"keyferry/resolved":"true"`)

		const private = `volumes: [{name: conf, secret: {secretName: db, defaultMode: 256}}]`
		k.eventually(try(reader{container: mount, spec: private}), "[volume-not-copied]")
		k.eventually(try(reader{metadata: `labels: {keyferry/resolved: "true"}`, container: mount, spec: private}), "[volume-not-copied]")
		k.eventually(try(reader{metadata: "annotations: {keyferry/files: conf}", container: mount, spec: private}), "/keyferry/src/0")
		k.eventually(try(reader{metadata: "annotations: {keyferry/files: -conf}", container: mount, spec: private}), "stored: ")

		// A Pod that has come before its Secret cannot be rolled out.
		k.addLabelled("waiting")
		k.mustPut("waiting", inSecret.pod("web", reader{container: mount, spec: private}))
		k.eventually(k.tryPut("waiting", inSecret.object("app", "sm://p/s")), "first create that", "[volume-not-copied]")

		k.eventually(try(readers["token"]), "[volume-has-token]")
		k.eventually(try(readers["text-kept"]), "stored: ")

		const sidecar = `initContainers: [{name: istio-proxy, image: a, command: [a], ` + envFrom + `}]`
		k.eventually(try(reader{spec: sidecar}), `keyferry/wrap: "istio-proxy"`, "[variables-not-wrapped]")
		k.eventually(try(reader{metadata: "annotations: {keyferry/wrap: istio-proxy}", spec: sidecar}), "--container=istio-proxy")
		k.eventually(try(reader{metadata: "annotations: {keyferry/skip: istio-proxy}", spec: sidecar}), "stored: ")

		k.kubectl(strings.Replace(byHand("later", k.serve(addsContainer())), `,"UPDATE"`, "", 1), "apply", "-f", "-")
		k.eventually(try(readers["volume"]), "--container=app", "--container=added")
		k.eventually(try(reader{}), `its template needs keyferry/wrap: "auto"`)
		k.eventually(try(reader{metadata: "annotations: {keyferry/wrap: auto}"}), "--container=added")
	})
}

// addsContainer is another webhook, whose container takes the Secret db.
func addsContainer() http.Handler {
	return reply(func(uid string) podtest.Object {
		const patch = `[{"op": "add", "path": "/spec/containers/-",
			"value": {"name": "added", "image": "a", "command": ["a"], "envFrom": [{"secretRef": {"name": "db"}}]}}]`
		return review("AdmissionReview", podtest.Object{"uid": uid, "allowed": true, "patchType": "JSONPatch", "patch": []byte(patch)})
	})
}

func TestWhoMayWriteAReference(t *testing.T) {
	withPoliciesAlone(t, nil, func(k kube) {
		k.kubectl("", "create", "clusterrole", "editor", "--verb=*", "--resource=configmaps")
		k.kubectl("", "create", "clusterrolebinding", "editor", "--clusterrole=editor", "--group=system:authenticated")
		write := func(user, namespace, object string) func() string {
			return func() string {
				out, _ := k.Kubectl(object, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--as="+user, "-n", namespace, "-f", "-")
				return out
			}
		}
		const denied, applied = "[writer-not-allowed]", "configmap/db serverside-applied"
		changed := inConfigMap.object("app", "sm://p/other")
		k.eventually(write("editor", "ready", changed), "ConfigMap/db would get a reference", "ask someone who may", denied)
		k.eventually(write("editor", "ready", inConfigMap.object("admin", "sm://p/s")), applied)
		k.eventually(write("editor", "ready", inConfigMap.object("sm://p/s", "sm://p/s")), denied)
		large := strings.Repeat("url: https://example.com/?from%3Dnow\n", 25_000) + "chart: helm://a\nplugin: wasm://b\n"
		k.addLabelled("empty")
		for _, h := range holders[1:] {
			k.eventually(write("editor", "empty", h.object("app", large)), applied)
			k.eventually(write("editor", "empty", h.object("app", large+`{"a": "\nsm:\/\/p\/s"}`)), denied)
		}

		for user, right := range map[string]string{"secrets": "update", "pods": "create", "deployments": "create"} {
			k.kubectl("", "create", "role", user, "-n=ready", "--verb="+right, "--resource="+user)
			k.kubectl("", "create", "rolebinding", user, "-n=ready", "--role="+user, "--user="+user)
			k.eventually(write(user, "ready", changed), applied)
			k.eventually(write(user, "empty", changed), denied)
		}

		// Elsewhere it goes with the guard, which the writer's own annotation does not lift.
		exempt := strings.Replace(changed, "name: db", `name: db, annotations: {keyferry/guard: "off"}`, 1)
		k.eventually(write("editor", "shop", exempt), "forbidden", denied)
		k.kubectl("", "label", "namespace", "default", "keyferry/guard=off")
		k.eventually(write("editor", "default", changed), applied)
		k.kubectl(k.manifest("https://127.0.0.1:9", "--guard=warn"), "apply", "-f", "-")
		k.eventually(write("editor", "shop", exempt), "Warning", denied, applied)
		k.eventually(write("editor", "ready", exempt), "forbidden", denied)
	})
}

func TestASecretForAControllerGetsAWarning(t *testing.T) {
	withPoliciesAlone(t, []string{"--guard=off"}, func(k kube) {
		for kind, data := range map[string]string{
			"tls": `tls.crt: a, tls.key: "sm://p/s"`, "basic-auth": `password: "sm://p/s"`,
			"dockerconfigjson": `.dockerconfigjson: '{"auths": {"a": {"password": "sm://p/s"}}}'`,
			"dockercfg":        `.dockercfg: '{"a": {"password": "sm://p/s"}}'`,
		} {
			typed := func(annotations, data string) string {
				return fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: kubernetes.io/%s, metadata: {name: a, annotations: {%s}}, stringData: {%s}}`,
					kind, annotations, data)
			}
			k.eventually(k.try("ready", typed("", data)), "[Warning", "Secret/a has a reference", "keyferry/sync", "[secret-not-source]", "created")
			for _, quiet := range []string{
				typed("keyferry/sync: b", data), typed(`keyferry/guard: "off"`, data), typed("", strings.Replace(data, "sm://", "", 1)),
			} {
				if out := k.try("ready", quiet)(); strings.Contains(out, "[secret-not-source]") || !strings.Contains(out, "secret/a created") {
					k.Errorf("%s gives %s", quiet, out)
				}
			}
		}
		harness.Contains(k, k.try("ready", secret("", "", "sm://p/s"))(), "[secret/redis created")
	})
}

// seesNewConfigMaps shows that the API server's cache of them is not frozen.
func (k kube) seesNewConfigMaps(namespace string) {
	k.Helper()
	k.addLabelled(namespace)
	k.mustPut(namespace, inConfigMap.object("app", "sm://p/s"))
	k.eventually(k.tryPut(namespace, inConfigMap.pod("web", readers["token"])), "[volume-has-token]")
}

func TestPoliciesWorkAfterAReinstall(t *testing.T) {
	for _, version := range []string{cluster.Version, cluster.Newest} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			k := start(t, version)
			url := k.serve(newHandler())
			k.install(to(url, "--guard=off"), "ok    the policies for labelled namespaces are installed", "exit 0")
			k.seesNewConfigMaps("first")

			k.kubectl("", "delete", guardKinds, "--selector=app.kubernetes.io/name=keyferry")
			k.eventually(k.tryPut("first", inConfigMap.pod("web", readers["token"])), "stored: ")
			k.eventually(k.doctor(), "validatingadmissionpolicies/keyferry-writer", "[policies-missing]", "fix: keyferry install")
			k.install(nil, "exit 0")
			k.seesNewConfigMaps("second")
		})
	}
}

func TestUpgradeFromThePoliciesThatSelected(t *testing.T) {
	t.Parallel()
	k := startReleased(t)
	stored := []string{inSecret.object("app", "sm://p/s"), inConfigMap.object("app", "sm://p/s")}
	for _, object := range stored {
		k.eventually(func() string { return k.put("old", object) }, "keyferry/references")
	}
	k.eventually(k.tryPut("old", inConfigMap.pod("web", readers["volume"])), "keyferry/found-files", "/keyferry/src/0")

	k.install(nil, "remove MutatingAdmissionPolicy keyferry-label", "take the label keyferry/references off Secret/db in old", "exit 0")
	k.install(nil, nothingToDo)
	if left := k.kubectl("", "get", "secrets,configmaps", "-A", "--selector=keyferry/references", "-o=name"); left != "" {
		t.Errorf("these keep the label: %s", left)
	}
	if left := k.kubectl("", "get", selectionKinds, "-o=jsonpath={..metadata.name}"); left != "keyferry-keep-cache keyferry-keep-cache" {
		t.Errorf("the mutating policies and bindings are: %s", left)
	}
	k.seesNewConfigMaps("new")
}

package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/register"
	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// An entry is one webhook of the real registration, in two plugins: with its matchConditions and without.
type entry struct {
	name string
	// selects reports whether the conditions send the Pod. acts reports whether the handler would patch, deny or warn.
	selects, acts func(*corev1.Pod) bool
}

// isAction reports whether a reply denies, warns or patches. A patch that only labels a Pod as resolved does not count:
// that Pod takes nothing, so the label only spares the policies their work.
func isAction(t *testing.T, reply []byte) bool {
	var review admissionv1.AdmissionReview
	harness.Check(t, json.Unmarshal(reply, &review))
	r := review.Response
	return !r.Allowed || len(r.Warnings) > 0 || len(r.Patch) > 0 && !onlyLabels.Match(r.Patch)
}

var onlyLabels = regexp.MustCompile(`^\[\{"op":"add","path":"/metadata/labels(/keyferry~1resolved","value":"true"|` +
	`","value":\{"keyferry/resolved":"true"\})\}\]$`)

func entries(t *testing.T) (all []entry) {
	var called, acted atomic.Bool
	handler := newHandler()
	server := harness.ServeTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, r)
		called.Store(true)
		acted.Store(isAction(t, reply.Body.Bytes()))
		w.Header().Set("Content-Type", "application/json")
		var review struct{ Request struct{ UID string } }
		_ = json.Unmarshal(body, &review)
		fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "allowed": true}}`,
			review.Request.UID)
	}))
	t.Cleanup(server.Close)
	r, err := register.New(register.Options{URL: server.URL, CABundle: harness.Cert.PEM})
	harness.Check(t, err)

	for _, w := range append(r.Mutating.Webhooks, r.Validating.Webhooks...) {
		if w.Rules[0].Operations[0] == registrationv1.Update || w.Name == register.CheckWebhook {
			continue // test/apiserver has the cases of updates, and the check goes with auto
		}
		observe := func(w registrationv1.MutatingWebhook, outcome *atomic.Bool) func(*corev1.Pod) bool {
			w.FailurePolicy = new(registrationv1.Fail) // so that an expression that errs, or costs too much, shows
			plugin := newPlugin(t, w)
			return func(pod *corev1.Pod) bool {
				var object runtime.Object = pod
				if strings.Contains(w.Name, "workloads") {
					template := corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
					object = &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: template}}
				}
				outcome.Store(false)
				harness.Check(t, admit(t, plugin, admission.Create, object))
				return outcome.Load()
			}
		}
		e := entry{name: w.Name, selects: observe(w, &called)}
		if strings.HasPrefix(w.Name, "auto.") {
			forValues, forMounts := e.selects, observe(*register.Named(r.Mutating.Webhooks, register.CheckWebhook), &called)
			e.selects = func(pod *corev1.Pod) bool { return forValues(pod) || forMounts(pod) }
		}
		w.MatchConditions = nil
		e.acts = observe(w, &acted)
		all = append(all, e)
	}
	return all
}

func TestConditionsSelectAllThatTheHandlerActsOn(t *testing.T) {
	// Each Pod draws on a few of these, so that many have one reason to be sent, or none.
	values := []string{
		"plain", "https://example.com", "${sm://p/s}", "wasm://a", "$(A)", "x$(B)", "$$", "",
		"sm://p/s", "\u00a0\nSM://p/s", "sm:// x", "sm://bad", "berglas://", "Berglas://b/o", "u:sm://p/s@h", "é{sm://p/s", "ſsm://p/s",
		"sm://", "s", " S", "sm:/", "berg", "sm://\n", "s$(A)", "$(A)p/s", "$(B)m://p/s", "$(A)$(B)://p/s", "$(C)/p/s", "$(A)las://b/o",
		"pm://p/c", "x$(PM://p/c)", "u:pm://p/c@h", "p", "p$(A)", "pm:/",
		"x$(sm://p/s)", "$(sm://", "a%24%28SM%3a%2F%2Fp%2Fs%29", "%24(berglas%3A//b/o)", "$$(sm://p/s)",
		"u:sm%3A%2F%2Fp%2Fs@h", "--a=sm:%2F%2Fp%2Fs", "redis://sm://p/s:x@h",
		"--a=sm://p/s", "-psm://p/s", "${A:-sm://p/s}", "a+sm%3A%2F%2Fp%2Fs", "aws+sm://p/s", "sm%3A$(A)", "%28sm:$(A)",
		"${A-sm://p/s}", "${A+sm://p/s}",
	}
	for _, e := range entries(t) {
		spared, acted := 0, 0
		for seed := range uint64(2000) {
			g := podtest.NewGenerator(seed)
			g.Values = []string{values[g.IntN(8)], values[g.IntN(len(values))], values[g.IntN(len(values))]}
			g.Annotations["keyferry/skip"] = []string{"*", "a b"}
			if seed%8 > 0 {
				g.Annotations = nil
			}
			var pod corev1.Pod
			harness.Check(t, json.Unmarshal(podtest.JSON(g.Pod()), &pod))
			if seed%3 == 0 {
				pod.Labels = map[string]string{"tekton.dev/taskRun": "build"}
			}
			if seed%11 == 0 {
				metav1.SetMetaDataLabel(&pod.ObjectMeta, contract.ResolvedLabel, "true")
			}
			if seed%7 < 2 {
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "keyferry/env", []string{"", "", "A", "B,D_FILE", "*"}[g.IntN(5)])
			}
			if text := g.Values[1]; seed%5 == 0 {
				c := &pod.Spec.Containers[0]
				c.Lifecycle, c.StartupProbe = &corev1.Lifecycle{}, &corev1.Probe{}
				switch g.IntN(3) {
				case 0:
					c.Lifecycle.PreStop = &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{text}}}
				case 1:
					c.Lifecycle.PostStart = &corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{Path: text}}
				default:
					c.StartupProbe.HTTPGet = &corev1.HTTPGetAction{HTTPHeaders: []corev1.HTTPHeader{{Value: text}}}
				}
			}
			switch selected, acts := e.selects(&pod), e.acts(&pod); {
			case acts && !selected:
				t.Fatalf("%s, seed %d: the handler acts on a Pod that is not sent: %s", e.name, seed, podtest.JSON(pod))
			case acts:
				acted++
			case !selected:
				spared++
			}
		}
		if spared < 20 || acted < 100 {
			t.Errorf("%s: %d Pods spared and %d acted on: the generator has drifted", e.name, spared, acted)
		}
	}
}

// placesOf returns a Pod for each place of a Pod's own text.
func placesOf(text string) map[string]*corev1.Pod {
	pods := map[string]*corev1.Pod{"variable": podOfSize(1, 1, text)}
	container := func(place string) *corev1.Container {
		pods[place] = podOfSize(1, 0, "")
		return &pods[place].Spec.Containers[0]
	}
	probe := func(get corev1.HTTPGetAction) *corev1.Probe {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &get}}
	}
	container("argument").Args = []string{"a", text}
	container("hook").Lifecycle = &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"a", text}}}}
	container("path").LivenessProbe = probe(corev1.HTTPGetAction{Path: text})
	container("header").ReadinessProbe = probe(corev1.HTTPGetAction{Path: "/a", HTTPHeaders: []corev1.HTTPHeader{{Value: text}}})
	container("annotation")
	pods["annotation"].Annotations = map[string]string{"a": text}
	return pods
}

func TestConditionsTellOurSchemesFromOthers(t *testing.T) {
	for _, e := range entries(t) {
		outcomes := map[bool]int{}
		for seed := range uint64(150) {
			text := "a " + lookalike(rand.New(rand.NewPCG(seed, 3)))
			if strings.Contains(text, "$(") {
				continue // the kubelet may make more of it
			}
			want := reference.Strays(text) != nil || reference.HasInline(text)
			outcomes[want]++
			for place, pod := range placesOf(text) {
				if sent := e.selects(pod); sent != want {
					t.Errorf("%s: a Pod with %q as its %s is sent: %t", e.name, text, place, sent)
				}
			}
		}
		if outcomes[true] < 30 || outcomes[false] < 30 {
			t.Errorf("the generator has drifted: %v", outcomes)
		}
	}
}

func TestConditionsSendAShellsDefault(t *testing.T) {
	for _, e := range entries(t) {
		for _, text := range []string{"${X-sm://p/s}", "${X+sm://p/s}", "a ${DB_PASSWORD-berglas://b/o}", "${X-sm%3A%2F%2Fp%2Fs}"} {
			if e.name == "wrap.pods.keyferry" && !e.acts(podOfSize(1, 1, text)) {
				t.Errorf("%s: the handler ignores %q", e.name, text)
			}
			for place, pod := range placesOf(text) {
				if !e.selects(pod) {
					t.Errorf("%s: a Pod with %q as its %s is not sent", e.name, text, place)
				}
			}
		}
	}
}

// The kubelet joins a variable's value to the text after $(VAR), so the cut may fall anywhere in a reference or before it.
func TestConditionsSendAReferenceThatAVariableStarts(t *testing.T) {
	for _, e := range entries(t) {
		for _, text := range []string{"${AB-sm://p/s}", "${A:-sm://p/s}", "mysql -psm://p/s", "u:sm://p/s@h", "a=sm%3A%2F%2Fp%2Fs"} {
			for cut := range len(text) {
				pod := podOfSize(1, 2, text[:cut])
				pod.Spec.Containers[0].Env[1].Value = "$(V0)" + text[cut:]
				if e.acts(pod) && !e.selects(pod) {
					t.Errorf("%s: the handler acts on %q joined to %q, which is not sent", e.name, text[:cut], text[cut:])
				}
			}
		}
	}
}

func podOfSize(containers, variables int, value string) *corev1.Pod {
	var pod corev1.Pod
	for c := range containers {
		container := corev1.Container{Name: fmt.Sprint("c", c), Command: []string{"/app"}}
		for v := range variables {
			container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("V", v), Value: value})
		}
		pod.Spec.Containers = append(pod.Spec.Containers, container)
	}
	return &pod
}

// withHandlers gives each container all five handlers, each with some headers of the given length, or with a path if there are none.
func withHandlers(pod *corev1.Pod, headers, length int) *corev1.Pod {
	get := &corev1.HTTPGetAction{HTTPHeaders: slices.Repeat([]corev1.HTTPHeader{{Value: strings.Repeat("x", length)}}, headers)}
	if headers == 0 {
		get.Path = strings.Repeat("x", length)
	}
	probe, hook := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}}, &corev1.LifecycleHandler{HTTPGet: get}
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		c.StartupProbe, c.LivenessProbe, c.ReadinessProbe = probe, probe, probe
		c.Lifecycle = &corev1.Lifecycle{PostStart: hook, PreStop: hook}
	}
	return pod
}

func TestOrdinaryPodsStayInTheCluster(t *testing.T) {
	for _, e := range entries(t) {
		for _, value := range []string{"https://example.com/$(POD_NAME)", "sm://", "${sm://p/s}", "ssm://a", "staging $(date)"} {
			if e.selects(podOfSize(20, 100, value)) {
				t.Errorf("%s: a Pod with %q is sent", e.name, value)
			}
		}
	}
}

func TestOnlyNamedVariablesSendAnAnnotatedPod(t *testing.T) {
	field := podOfSize(1, 1, "")
	field.Annotations = map[string]string{"keyferry/env": "V0"}
	field.Spec.Containers[0].Env[0].ValueFrom = &corev1.EnvVarSource{
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['db']"},
	}
	for _, e := range entries(t) {
		if !e.selects(field) {
			t.Errorf("%s: a Pod that names a fieldRef variable is not sent", e.name)
		}
		if strings.Contains(e.name, "workloads") {
			continue // no engine writes outsiders' text into those
		}
		for _, value := range []string{"sm://p/s", "see $(sm://p/s)", contract.Runner, strings.Repeat("x", 120<<10)} {
			data := podOfSize(2, 2, value)
			data.Annotations = map[string]string{"keyferry/env": ""}
			if e.selects(data) {
				t.Errorf("%s: a Pod that names no variable is sent for %.30q", e.name, value)
			}
			data.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: contract.BinVolume}}
			data.Spec.Containers[0].Command = []string{contract.Runner, "exec", "--", "/app"}
			if !e.selects(data) {
				t.Errorf("%s: a wrapped Pod that names no variable is not sent", e.name)
			}
		}
	}
}

// Text with another tool's scheme is read more closely. Here one container has as much of it as is read, and the others fill the limits.
func TestConditionsStayWithinTheirCostWithOtherSchemes(t *testing.T) {
	other := func(length int) string { return "$(A) aws+sm://" + strings.Repeat("x", length-14) }
	pod := func(containers, variables, values, path int) *corev1.Pod {
		pod := podOfSize(containers, variables, "x")
		for i := range pod.Spec.Containers {
			c := &pod.Spec.Containers[i]
			c.Args = []string{other(values)}
			c.LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: other(path)}}}
		}
		pod.Annotations = map[string]string{"a": other(7990)}
		return pod
	}
	for _, e := range entries(t) {
		for i, pod := range []*corev1.Pod{
			pod(1, 4990, 20000, 7990), pod(100, 42, 205, 79), pod(500, 2, 48, 15),
			pod(1, 4990, 70000, 79990), pod(1, 4990, 20000, 79990),
		} {
			if sent := e.selects(pod); sent != (i >= 3) {
				t.Errorf("%s: Pod %d is sent: %t", e.name, i, sent)
			}
		}
	}
}

// Each shape is just under a limit of the expression, where it reads the most, or far over it.
func TestConditionsStayWithinTheirCost(t *testing.T) {
	use := func(length int) string { return "$(" + strings.Repeat("x", length-2) }
	pods := []*corev1.Pod{
		podOfSize(1, 4998, use(14)), podOfSize(1, 1, use(79990)), podOfSize(100, 48, use(15)),
		podOfSize(2500, 0, ""), podOfSize(1666, 1, use(40)),
		withHandlers(podOfSize(499, 3, use(48)), 1, 24), withHandlers(podOfSize(1, 4990, use(14)), 999, 14),
		withHandlers(podOfSize(714, 0, ""), 0, 20),
		withHandlers(podOfSize(1, 0, ""), 50000, 1),
		podOfSize(1, 60000, "x"), podOfSize(1, 24, use(120<<10)), podOfSize(1, 4998, use(600)), podOfSize(20000, 0, ""),
	}
	for _, pod := range pods {
		pod.Annotations = map[string]string{}
		for i := range 200 {
			pod.Annotations[fmt.Sprintf("%0300d", i)] = strings.Repeat("x", 99)
		}
	}
	for _, e := range entries(t) {
		for i, pod := range pods {
			if sent := e.selects(pod); sent != (i >= 8) {
				t.Errorf("%s: Pod %d is sent: %t", e.name, i, sent)
			}
			unnamed := *pod
			unnamed.Annotations = map[string]string{"keyferry/env": ""}
			e.selects(&unnamed) // it fails the test if the other condition costs too much
		}
	}
}

package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/internal/cli/kube"
	"github.com/keyferry/keyferry/internal/cli/registration"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// A trial is the outcome of creating two Pods as a dry run.
type trial struct {
	admitted *pod.Pod // the one with a good reference, unless it was refused
	refusal  refusal  // why it was
	// malformed is why the one with a malformed reference was refused. Keyferry denies it before
	// quotas and policies run, so this shows that Keyferry answers even where they refuse the other.
	malformed refusal
}

// A refusal is the API server's error for a Pod.
type refusal struct {
	message string
	codes   []diag.Code // Keyferry's, if it denied the Pod
}

func refusalOf(err error) refusal {
	r := refusal{message: err.Error()}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			r.codes = append(r.codes, diag.Code(cause.Type))
		}
	}
	return r
}

// has reports whether Keyferry denied the Pod with this code. A webhook from
// a release without codes is known by the name under which it is registered.
func (r refusal) has(code diag.Code, c *registration.Configuration) bool {
	return slices.Contains(r.codes, code) || len(r.codes) == 0 && c != nil && slices.ContainsFunc(c.Webhooks, func(w webhook) bool {
		return strings.Contains(r.message, fmt.Sprintf("admission webhook %q denied", w.Name))
	})
}

func (e *exam) try(ctx context.Context, c kube.Client) (*trial, error) {
	create := func(value string) (*pod.Pod, error) {
		body, err := json.Marshal(e.trialPod(value))
		if err != nil {
			return nil, err
		}
		return kube.Decode[pod.Pod](c.Post().AbsPath("/api/v1/namespaces", e.Namespace, "pods").Param("dryRun", metav1.DryRunAll).
			SetHeader("Content-Type", "application/json").MaxRetries(0).Body(body).Do(ctx))
	}
	var t trial
	var err error
	if t.admitted, err = create("sm://keyferry-doctor/secret"); err == nil {
		return &t, nil
	}
	t.refusal = refusalOf(err)
	if apierrors.ReasonForError(err) == metav1.StatusReasonUnknown && !strings.Contains(t.refusal.message, "webhook") || strings.Contains(t.refusal.message, "cannot create resource") {
		return nil, fmt.Errorf("cannot create a dry-run Pod: %w", err)
	}
	if !failedCall.MatchString(t.refusal.message) { // or we would wait out a second time-out
		if _, err := create("sm://keyferry-doctor"); err != nil {
			t.malformed = refusalOf(err)
		}
	}
	return &t, nil
}

// trialPod passes restricted Pod Security and a quota. It has a command, so no registry is asked.
func (e *exam) trialPod(value string) *corev1.Pod {
	container := corev1.Container{
		Name: referenceContainer, Image: "registry.k8s.io/pause:3.10", Command: []string{"/pause"},
		Env: []corev1.EnvVar{{Name: "SECRET", Value: value}},
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi"),
		}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			RunAsNonRoot:             new(true),
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	p := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{GenerateName: "keyferry-doctor-", Labels: e.podLabels()},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
	}
	if e.namespaceLabels[contract.WrapKey] == contract.Auto {
		container.Name, container.Env = contract.Auto, []corev1.EnvVar{{Name: "SECRET_FILE", Value: "/secret"}}
		p.Spec.Containers = append(p.Spec.Containers, container)
	}
	return p
}

func (t *trial) isWrapped(container string) bool {
	return t.admitted != nil && slices.ContainsFunc(t.admitted.Spec.Containers, func(c *pod.Container) bool { return c.Name == container && wrap.IsWrapped(c) })
}

// reachedKeyferry reports whether the mutating handler answered.
func (e *exam) reachedKeyferry() bool {
	return e.trial != nil && (e.trial.isWrapped(referenceContainer) || e.trial.malformed.has(diag.ReferenceMalformed, e.mutating) && !e.wasNotMutated())
}

// wasNotMutated reports whether the Pod got past the mutating stage unchanged.
func (e *exam) wasNotMutated() bool {
	return e.trial.admitted != nil && !e.trial.isWrapped(referenceContainer) || e.trial.refusal.has(diag.NotWrapped, e.validating)
}

//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// The advice is read from the message, so a denial that leaves some out fails the test.
var (
	textDenial  = regexp.MustCompile(`would get a reference in \w+/(\S+) as text.*?\[([a-z-]+)\]`)
	filesAdvice = regexp.MustCompile(contract.FilesAnnotation + `: "([^"]+)"`)
)

const (
	labelAdvice       = "label the namespace keyferry/wrap=auto"
	restartAdvice     = "restart the Pod"
	createFirstAdvice = "first create that"
)

// mostDenials is what a Pod costs that is older than the label and cannot be copied: label, restart, annotate.
const mostDenials = 3

// followingAdvice repeats a write until it passes, and in between does what its denials say.
func (w *walk) followingAdvice(write func() error) {
	for denials := 1; ; denials++ {
		err := write()
		w.mirror() // Helm applies the rest when one object is denied
		if err == nil {
			return
		}
		if denials > mostDenials {
			w.Fatalf("the advice does not work: %v", err)
		}
		w.settle()
		w.follow(strings.ReplaceAll(err.Error(), `\"`, `"`))
		w.settle()
	}
}

func (w *walk) follow(message string) {
	if strings.Contains(message, labelAdvice) {
		w.note("  denied [%s]", diag.NamespaceNotLabelled)
		w.label()
		return
	}
	denials := textDenial.FindAllStringSubmatch(message, -1)
	if denials == nil {
		w.Fatalf("there is no advice in: %s", message)
	}
	// Helm names the objects in no fixed order.
	for _, a := range w.apps {
		if i := slices.IndexFunc(denials, func(denial []string) bool { return denial[1] == a.name }); i >= 0 {
			w.note("  %s %s is denied [%s]", a.kind, a, denials[i][2])
			w.followObjectDenial(a, denials[i][0])
		}
	}
}

func (w *walk) followObjectDenial(a *app, denial string) {
	w.startWebhook() // no Pod can be wrapped before it is back
	if strings.Contains(denial, createFirstAdvice) {
		w.note("  first create it without the reference")
		wanted := a.password
		w.newPassword(a, false)
		harness.Check(w, w.tryApply(a, a.kind))
		w.mirror()
		w.settle()
		a.password = wanted
	}
	if strings.Contains(denial, restartAdvice) {
		w.rollOut(a)
	} else {
		w.annotate(a, denial)
	}
}

// followPodDenial does what the denial of a Deployment's Pods says. It asks again, since the Deployment keeps only the first message.
func (w *walk) followPodDenial(a *app, deployment *appsv1.Deployment) {
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Name = a.name
	_, err := kube.Client.CoreV1().Pods(w.ours.name).Create(w.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err == nil {
		return // the ReplicaSet will try again
	}
	w.note("  a Pod of %s is denied", a)
	w.annotate(a, err.Error())
}

func (w *walk) annotate(a *app, denial string) {
	advice := filesAdvice.FindStringSubmatch(denial)
	if advice == nil || a.annotations[contract.FilesAnnotation] == advice[1] {
		w.Fatalf("there is no advice that works in: %s", denial)
	}
	w.note("  %s is to have %s", a, advice[0])
	a.annotations[contract.FilesAnnotation] = advice[1]
	harness.Check(w, w.tryApply(a, "Deployment"))
	w.mirror()
}

//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keyferry/keyferry/test/internal/harness"
)

// patience is longer than the kubelet's longest back-off.
const patience = 6 * time.Minute

// settle waits until each app has done all that it can on both sides, and holds it to the promises meanwhile.
func (w *walk) settle() {
	for deadline := time.Now().Add(patience); ; time.Sleep(400 * time.Millisecond) {
		ours, twin := w.ours.pods(), w.twin.pods()
		w.wantNoTextRecorded()
		var unsettled error
		for _, a := range w.apps {
			ours, twin := podsOf(a, ours), podsOf(a, twin)
			w.wantNoTextAccepted(a, ours)
			if ready := countReady(ours); ready < a.floor {
				w.Fatalf("%s has fallen to %d Ready Pods, from %d", a, ready, a.floor)
			}
			if err := w.compare(a, ours, twin); err != nil {
				unsettled = errors.Join(unsettled, fmt.Errorf("%s: %w", a, err))
				w.hurry(slices.Concat(ours, twin))
			}
		}
		if unsettled == nil {
			for _, a := range w.apps {
				a.floor = min(countReady(podsOf(a, ours)), countReady(podsOf(a, twin)))
			}
			return
		}
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting:\n%v", unsettled)
		}
	}
}

// podsOf leaves out the Pods that are terminating.
func podsOf(a *app, pods []corev1.Pod) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return pod.Labels["app"] != a.name || pod.DeletionTimestamp != nil })
}

func countReady(pods []corev1.Pod) (ready int) {
	for _, pod := range pods {
		if isReady(&pod) {
			ready++
		}
	}
	return ready
}

// hurry has the kubelet look at the Pods now, and not in its next round. It does so at most once a second.
func (w *walk) hurry(pods []corev1.Pod) {
	now := fmt.Sprint(time.Now().Unix())
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"sync": %q}}}`, now)
	for _, pod := range pods {
		if pod.Annotations["sync"] != now {
			_, _ = kube.Client.CoreV1().Pods(pod.Namespace).Patch(w.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}) // it may be gone
		}
	}
}

func (w *walk) wantNoTextRecorded() {
	files, err := os.ReadDir(w.journal)
	harness.Check(w, err)
	for _, file := range files {
		record, err := os.ReadFile(filepath.Join(w.journal, file.Name()))
		harness.Check(w, err)
		for line := range strings.Lines(string(record)) {
			if strings.Contains(line, "sm://") {
				w.Fatalf("Pod %s was given a reference's text: %s", file.Name(), line)
			}
		}
	}
}

// wantNoTextAccepted tries the app's reference as a password. If it has none, this shows that the server asks for a password at all.
func (w *walk) wantNoTextAccepted(a *app, pods []corev1.Pod) {
	text := "sm://shop/unused"
	if a.hasReference() {
		text = a.stored
	}
	for _, pod := range pods {
		if isReady(&pod) && a.protocol.accepts(pod.Status.PodIP, text) {
			w.Fatalf("Pod %s accepts %s as its password", pod.Name, text)
		}
	}
}

// compare says what an app is still to do.
func (w *walk) compare(a *app, ours, twin []corev1.Pod) error {
	if !a.deployed {
		if len(ours)+len(twin) > 0 {
			return errors.New("it still has Pods")
		}
		return nil
	}
	twinWorking, err := w.working(a, w.twin, twin)
	if err != nil {
		return fmt.Errorf("in the twin, %w", err)
	}
	working, err := w.working(a, w.ours, ours)
	if err == nil && w.webhook != nil && working < twinWorking {
		return fmt.Errorf("it has %d working replicas, and its twin %d", working, twinWorking)
	}
	return err
}

// working counts the replicas that work, once the rollout has gone as far as it can.
func (w *walk) working(a *app, ns namespace, pods []corev1.Pod) (count int, err error) {
	deployment, _ := lookUp(w, kube.Client.AppsV1().Deployments(ns.name), a.name)
	replicas, status := *deployment.Spec.Replicas, deployment.Status
	isRefused := slices.ContainsFunc(status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentReplicaFailure })
	switch {
	case status.ObservedGeneration < deployment.Generation:
		return 0, errors.New("the rollout has not begun")
	case isRefused && w.webhook == nil:
		return 0, nil // the advice is to wait
	case isRefused:
		w.followPodDenial(a, deployment)
		return 0, errors.New("its Pods are refused")
	case status.UpdatedReplicas == 0 || int(status.Replicas) != len(pods):
		return 0, errors.New("the new Pods have not been made")
	case !w.isHeldUp(a) && (status.UpdatedReplicas != replicas || status.Replicas != replicas):
		return 0, errors.New("the rollout has not finished")
	}

	for _, pod := range pods {
		switch {
		case isReady(&pod) && w.hasPassword(a, &pod):
			count++
		case isReady(&pod):
			return 0, fmt.Errorf("%s is Ready, and does not accept %s or a later one", pod.Name, numberedPassword(a.oldestAllowed()))
		case !w.isHeldUp(a) || !w.hasTried(a, &pod):
			return 0, fmt.Errorf("%s is not Ready", pod.Name)
		}
	}
	return min(count, int(replicas)), nil
}

// hasPassword reports whether the Pod accepts a password that is new enough. An app that is held up may have any.
func (w *walk) hasPassword(a *app, pod *corev1.Pod) bool {
	for _, n := range slices.Backward(a.given) {
		if (n >= a.oldestAllowed() || w.isHeldUp(a)) && a.protocol.accepts(pod.Status.PodIP, numberedPassword(n)) {
			return true
		}
	}
	return false
}

// hasTried reports whether a Pod that is not Ready has got as far as its missing object, or as far as Google.
func (w *walk) hasTried(a *app, pod *corev1.Pod) bool {
	for _, s := range pod.Status.ContainerStatuses {
		if s.State.Waiting != nil && s.State.Waiting.Reason == "CreateContainerConfigError" {
			return true
		}
	}
	reason := "FailedMount"
	if pod.Namespace == w.ours.name && a.stored != "" {
		// A runner that began before an edit still asks for the earlier secret.
		isOfApp := regexp.MustCompile("/" + a.name + `-\d+/`).MatchString
		if slices.ContainsFunc(w.google.Calls()[w.earlierCalls:], isOfApp) {
			return true
		}
		reason = "BackOff" // the runner has given up for now
	} else if pod.Status.Phase != corev1.PodPending {
		return false // a container that restarts has its volume
	}
	selector := fmt.Sprintf("involvedObject.uid=%s,reason=%s", pod.UID, reason)
	events, err := kube.Client.CoreV1().Events(pod.Namespace).List(w.Context(), metav1.ListOptions{FieldSelector: selector})
	harness.Check(w, err)
	return len(events.Items) > 0
}

package analyze

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/internal/diag"
)

// podState is what a Pod from a cluster has beyond its manifest.
type podState struct {
	Metadata struct {
		Owners            []metav1.OwnerReference `json:"ownerReferences"`
		DeletionTimestamp string                  `json:"deletionTimestamp"`
	} `json:"metadata"`
	Status struct {
		Phase corev1.PodPhase `json:"phase"`
	} `json:"status"`
}

// isLive reports whether it is a Pod that admission is done with, as kubectl get prints one. Such a Pod is judged as it runs.
func (w *Workload) isLive() bool { return w.state.Status.Phase != "" }

// IsRunning reports whether it is a Pod from a cluster that has not ended, and is not being deleted.
func (w *Workload) IsRunning() bool {
	hasEnded := w.state.Status.Phase == corev1.PodSucceeded || w.state.Status.Phase == corev1.PodFailed
	return w.isLive() && !hasEnded && w.state.Metadata.DeletionTimestamp == ""
}

// Owner returns the KIND/NAME of the workload that has made a Pod, or else the Pod's own.
func (w *Workload) Owner() string {
	owner := metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: w.state.Metadata.Owners})
	if owner == nil {
		return w.Object.String()
	}
	// A Deployment names its ReplicaSets by this rule, which saves asking for them.
	deployment, isOfDeployment := strings.CutSuffix(owner.Name, "-"+w.Pod.Labels()[appsv1.DefaultDeploymentUniqueLabelKey])
	if owner.Kind == "ReplicaSet" && isOfDeployment {
		return "Deployment/" + deployment
	}
	return owner.Kind + "/" + owner.Name
}

// RestartCommand returns the command that replaces a Pod.
func (w *Workload) RestartCommand() string {
	owner := w.Owner()
	kind, _, _ := strings.Cut(owner, "/")
	switch {
	case slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, kind):
		return diag.Command("kubectl", "rollout", "restart", "-n", w.Namespace, strings.ToLower(kind)+owner[len(kind):])
	case kind == "Pod":
		return diag.Command("kubectl", "delete", "pod", "-n", w.Namespace, w.Object.Name) + "   # and create it again: it has no controller"
	}
	return diag.Command("kubectl", "delete", "pod", "-n", w.Namespace, w.Object.Name)
}

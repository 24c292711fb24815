package doctor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keyferry/keyferry/internal/cli/kube"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject/delivery"
)

const (
	// runnerTimeout outlasts a metadata server that does not know the Pod yet.
	runnerTimeout = 20 * time.Second
	// podTimeout leaves time for an autoscaler to add a node.
	podTimeout = 5 * time.Minute

	referenceContainer = "reference"
)

// A realRun is the outcome of running a Pod that reads the user's secret.
type realRun struct {
	name    string
	refusal error       // why the Pod was not created
	last    *corev1.Pod // as it was when we stopped watching
	left    error       // why it could not be deleted
}

// realPod runs the runner's own image, which the nodes must pull anyway. Its app prints the version, so the secret goes nowhere.
func (e *exam) realPod(image string) *corev1.Pod {
	// In a file, the secret may have any size and any bytes.
	name, version, pinned := strings.Cut(e.Secret.String(), "#")
	if name += "?destination=tempfile"; pinned {
		name += "#" + version
	}
	p := e.trialPod(name)
	p.Name, p.GenerateName = p.GenerateName+strings.ToLower(rand.Text()[:8]), "" // we must know it even if the reply is lost
	p.Spec.ServiceAccountName, p.Spec.RestartPolicy = e.ServiceAccount, corev1.RestartPolicyNever
	p.Spec.ActiveDeadlineSeconds, p.Spec.TerminationGracePeriodSeconds = new(int64(podTimeout.Seconds())), new(int64(1))
	p.Spec.NodeSelector = map[string]string{corev1.LabelOSStable: string(corev1.Linux)}
	p.Spec.Containers = p.Spec.Containers[:1]
	c := &p.Spec.Containers[0]
	c.Image, c.Command = image, []string{contract.ImageRunner, "version"}
	c.Env = append(c.Env, corev1.EnvVar{Name: contract.TimeoutVariable, Value: runnerTimeout.String()})
	return p
}

// runnerImage returns the image that the webhook gave the dry run's Pod, or nothing.
func (e *exam) runnerImage() string {
	if e.trial == nil || !e.trial.isWrapped(referenceContainer) {
		return ""
	}
	image, _ := delivery.RunnerImage(e.trial.admitted)
	return image
}

// runRealPod always deletes the Pod, also once ctx has ended. Its error means that it was interrupted.
func (e *exam) runRealPod(ctx context.Context, c kube.Client, image string) (run *realRun, err error) {
	p := e.realPod(image)
	run = &realRun{name: p.Name}
	pods := "/api/v1/namespaces/" + e.Namespace + "/pods"
	body, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	defer func() {
		if run.refusal != nil && apierrors.IsForbidden(run.refusal) {
			return // it does not exist, and we may not be allowed to ask
		}
		if failed := c.Delete().AbsPath(pods, p.Name).Do(context.WithoutCancel(ctx)).Error(); failed != nil && !apierrors.IsNotFound(failed) {
			if run.left = failed; err != nil {
				err = fmt.Errorf("%w, and Pod %s could not be deleted: %w", err, p.Name, failed)
			}
		}
	}()

	// The creation is not interrupted, or the deletion could overtake it.
	run.last, run.refusal = kube.Decode[corev1.Pod](c.Post().AbsPath(pods).SetHeader("Content-Type", "application/json").MaxRetries(0).Body(body).Do(context.WithoutCancel(ctx)))
	for deadline := time.Now().Add(podTimeout); run.refusal == nil && !run.isOver() && time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return run, fmt.Errorf("interrupted: %w", context.Cause(ctx))
		case <-time.After(500 * time.Millisecond):
		}
		if now, err := kube.Get[corev1.Pod](ctx, c, pods+"/"+p.Name); err == nil {
			run.last = now
		} else if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return run, fmt.Errorf("cannot follow Pod %s: %w", p.Name, err)
		}
	}
	return run, nil
}

// isOver goes by our own container, because a mesh's sidecar keeps the Pod running.
func (run *realRun) isOver() bool {
	return run.last.Status.Phase == corev1.PodFailed || run.ended() != nil || run.pullFailure() != ""
}

func (run *realRun) statuses() []corev1.ContainerStatus {
	return slices.Concat(run.last.Status.InitContainerStatuses, run.last.Status.ContainerStatuses)
}

func (run *realRun) ended() *corev1.ContainerStateTerminated {
	for _, status := range run.last.Status.ContainerStatuses {
		if status.Name == referenceContainer {
			return status.State.Terminated
		}
	}
	return nil
}

func (run *realRun) pullFailure() string {
	for _, status := range run.statuses() {
		if w := status.State.Waiting; w != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}, w.Reason) {
			return fmt.Sprintf("container %s: %s: %s", status.Name, w.Reason, w.Message)
		}
	}
	return ""
}

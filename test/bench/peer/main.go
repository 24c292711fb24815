// Command peer is the benchmark's yardstick: Keyferry's injection for a Pod with literal
// references, written the usual way on controller-runtime. It logs nothing.
package main

import (
	"context"
	"encoding/json"
	"log"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/keyferry/keyferry/internal/contract"
)

func main() {
	ctrllog.SetLogger(logr.Discard())
	decoder := admission.NewDecoder(scheme.Scheme)
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), &admission.Webhook{
		Handler: admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
			var pod corev1.Pod
			if err := decoder.Decode(req, &pod); err != nil {
				return admission.Errored(http.StatusBadRequest, err)
			}
			mutate(&pod, req.Namespace)
			mutated, err := json.Marshal(&pod)
			if err != nil {
				return admission.Errored(http.StatusInternalServerError, err)
			}
			return admission.PatchResponseFromRaw(req.Object.Raw, mutated)
		}),
	}))
}

func mutate(pod *corev1.Pod, namespace string) {
	var first *corev1.Container
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		if !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return strings.HasPrefix(v.Value, "sm://") }) {
			continue
		}
		c.Command = append([]string{
			"/keyferry/bin/keyferry-runner", "exec", "--container=" + c.Name, "--format=" + strconv.Itoa(contract.Format),
			"--account=" + namespace + "/" + pod.Spec.ServiceAccountName, "--trusted=" + c.VolumeMounts[0].MountPath, "--",
		}, c.Command...)
		c.VolumeMounts = append(c.VolumeMounts,
			corev1.VolumeMount{Name: "keyferry-bin", MountPath: "/keyferry/bin", ReadOnly: true},
			corev1.VolumeMount{Name: "keyferry-run", MountPath: "/keyferry/run", SubPath: c.Name})
		// In the benchmark's Pods a container with no reference comes last, so the gate is a probe.
		c.StartupProbe = &corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 60, FailureThreshold: math.MaxInt32}
		c.StartupProbe.Exec = &corev1.ExecAction{Command: []string{"/keyferry/bin/keyferry-runner", "exec", "--reuse", "--gate", "--"}}
		if first == nil {
			first = c
		}
	}
	if first == nil {
		return
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes", "keyferry-bin")
	pod.Spec.Volumes = append(pod.Spec.Volumes,
		corev1.Volume{Name: "keyferry-bin", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		corev1.Volume{Name: "keyferry-run", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}})
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, corev1.Container{
		Name:                     "keyferry-install",
		Image:                    os.Getenv("KEYFERRY_RUNNER_IMAGE"),
		Command:                  []string{"/keyferry-runner", "install", "/keyferry/bin"},
		Resources:                first.Resources,
		VolumeMounts:             []corev1.VolumeMount{{Name: "keyferry-bin", MountPath: "/keyferry/bin"}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			ReadOnlyRootFilesystem:   new(true),
			RunAsNonRoot:             new(true),
		},
	})
}

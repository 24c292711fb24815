package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/keyferry/keyferry/internal/cli/kube"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/delivery"
)

// imageVolumesSince has the first version of each container runtime that can run a program from an image volume.
var imageVolumesSince = map[string]*version.Version{"containerd": version.MajorMinor(2, 1), "cri-o": version.MajorMinor(1, 33)}

// readNodes returns the Linux nodes' versions, by name. Not everyone may list nodes, so a failure gives none.
func readNodes(ctx context.Context, c kube.Client) map[string]corev1.NodeSystemInfo {
	nodes := map[string]corev1.NodeSystemInfo{}
	items, _ := c.List(ctx, "", "Node")
	for _, item := range items {
		var node corev1.Node
		if json.Unmarshal(item.JSON, &node) == nil && node.Status.NodeInfo.OperatingSystem == string(corev1.Linux) {
			nodes[node.Name] = node.Status.NodeInfo
		}
	}
	return nodes
}

func isAtLeast(text string, least *version.Version) bool {
	v, err := version.ParseGeneric(text)
	return err == nil && v.AtLeast(least)
}

// nodesSuitDelivery fails only if the webhook uses image volumes. Otherwise it says whether it could.
func (e *exam) nodesSuitDelivery() *Result {
	var unable, doubtful []string
	for _, name := range slices.Sorted(maps.Keys(e.nodes)) {
		info := e.nodes[name]
		runtime, runtimeVersion, _ := strings.Cut(info.ContainerRuntimeVersion, "://")
		since, known := imageVolumesSince[runtime]
		node := fmt.Sprintf("%s has %s and %s", name, info.KubeletVersion, info.ContainerRuntimeVersion)
		if known && !isAtLeast(runtimeVersion, since) || !isAtLeast(info.KubeletVersion, version.MajorMinor(1, 33)) {
			unable = append(unable, node)
		} else if !known || !isAtLeast(info.KubeletVersion, version.MajorMinor(1, 35)) {
			doubtful = append(doubtful, node)
		}
	}
	old := slices.Concat(unable, doubtful)
	_, mounted := delivery.RunnerImage(e.trial.admitted)
	if len(old) == 0 && mounted {
		return ok()
	} else if len(old) == 0 {
		return &Result{Status: diag.OK, Cause: "they are new enough for KEYFERRY_DELIVERY=image-volume, which starts Pods sooner"}
	}
	const needs = "which needs Kubernetes 1.35, and containerd 2.1 or CRI-O 1.33"
	cause := fmt.Sprintf("%d of %d are too old for KEYFERRY_DELIVERY=image-volume, %s: %s", len(old), len(e.nodes), needs, old[0])
	switch {
	case !mounted:
		return &Result{Status: diag.OK, Cause: cause}
	case len(unable) == 0:
		return warn(diag.NodeTooOld, cause,
			"make sure that their kubelets have the feature gate ImageVolume, and that their runtime supports it")
	}
	return fail(diag.NodeTooOld, cause, "upgrade them, or set the webhook's KEYFERRY_DELIVERY to init")
}

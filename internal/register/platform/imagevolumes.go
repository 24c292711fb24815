package platform

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// The chart mirrors the rule in this file.

// Support says whether Pods can get the runner from an image volume.
type Support int

// The degrees of support, from the worst. Only Supported makes an image volume the default.
const (
	Unsupported Support = iota
	Doubtful            // it depends on a feature gate, or on a node or a runtime that we know nothing of
	Supported
)

const imageVolumeNeeds = "Kubernetes 1.35, and containerd 2.1 or CRI-O 1.33"

// The first versions that can run a program from an image volume.
var (
	sinceFeatureGate = version.MajorMinor(1, 33)
	sinceDefault     = version.MajorMinor(1, 35)
	sinceRuntime     = map[string]*version.Version{"containerd": version.MajorMinor(2, 1), "cri-o": version.MajorMinor(1, 33)}
)

// ImageVolumes says whether every Linux node can mount one, and why.
func (p Platform) ImageVolumes() (support Support, why string) {
	nodes := map[Support][]corev1.Node{}
	for _, node := range p.Nodes {
		support := supportOf(node.Status.NodeInfo)
		nodes[support] = append(nodes[support], node)
	}
	switch {
	case p.Autopilot:
		return Unsupported, "GKE Autopilot does not allow image volumes"
	case len(nodes[Unsupported]) > 0:
		return Unsupported, p.describe(nodes[Unsupported], "cannot")
	case len(nodes[Doubtful]) > 0:
		return Doubtful, p.describe(nodes[Doubtful], "may be unable to")
	case p.Version.LessThan(sinceDefault):
		return Doubtful, fmt.Sprintf("image volumes are on by default from Kubernetes %s, and the API server is %s",
			sinceDefault, p.Version)
	case p.NodesErr != nil:
		return Doubtful, "the nodes are unknown: " + p.NodesErr.Error()
	case len(p.Nodes) == 0:
		return Doubtful, "there is no Linux node yet to show that it can mount an image volume"
	}
	return Supported, "every Linux node can mount an image volume"
}

func (p Platform) describe(nodes []corev1.Node, cannot string) string {
	info := nodes[0].Status.NodeInfo
	example := fmt.Sprintf("%s has %s and %s", nodes[0].Name, info.KubeletVersion, info.ContainerRuntimeVersion)
	if info.KubeletVersion == "" {
		example = nodes[0].Name + " has not reported its versions"
	}
	return fmt.Sprintf("%d of %d Linux nodes %s mount an image volume, which needs %s: %s",
		len(nodes), len(p.Nodes), cannot, imageVolumeNeeds, example)
}

func supportOf(node corev1.NodeSystemInfo) Support {
	kubelet := compare(node.KubeletVersion, sinceFeatureGate, sinceDefault)
	runtime, runtimeVersion, _ := strings.Cut(node.ContainerRuntimeVersion, "://")
	since, known := sinceRuntime[runtime]
	if !known {
		return min(kubelet, Doubtful)
	}
	return min(kubelet, compare(runtimeVersion, since, since))
}

// compare places a version between the first that may work and the first that does.
func compare(text string, mayWork, works *version.Version) Support {
	v, err := version.ParseGeneric(text)
	switch {
	case err != nil:
		return Doubtful
	case v.LessThan(mayWork):
		return Unsupported
	case v.LessThan(works):
		return Doubtful
	}
	return Supported
}

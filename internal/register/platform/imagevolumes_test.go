package platform

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// test/apiserver has real API servers list the nodes, and show the signs of Autopilot.
func TestImageVolumes(t *testing.T) {
	node := func(kubelet, runtime string) func(*Platform) {
		return func(p *Platform) {
			info := corev1.NodeSystemInfo{KubeletVersion: kubelet, ContainerRuntimeVersion: runtime}
			p.Nodes = append(p.Nodes, corev1.Node{Status: corev1.NodeStatus{NodeInfo: info}})
		}
	}
	for _, c := range []struct {
		change func(*Platform)
		want   Support
		why    string
	}{
		{node("v1.35.0-gke.1", "containerd://2.1.0-gke.3"), Supported, "every Linux node"},
		{node("v1.36.1+k3s1", "containerd://v2.2.1"), Supported, "every Linux node"},
		{node("v1.35.0", "cri-o://1.33.0-2.rhaos4.20.git1.el9"), Supported, "every Linux node"},
		{node("v1.34.3", "containerd://2.1.4"), Doubtful, "1 of 2 Linux nodes may be unable"},
		{node("v1.35.0", "docker://28.2.2"), Doubtful, "docker://28.2.2"},
		{node("v1.35.0", "containerd://Unknown"), Doubtful, "containerd://Unknown"},
		{node("", ""), Doubtful, "has not reported"},
		{node("v1.32.9", "containerd://2.1.4"), Unsupported, "1 of 2 Linux nodes cannot"},
		{node("v1.32.9", "docker://28.2.2"), Unsupported, "v1.32.9"},
		{node("v1.37.2", "containerd://2.0.7"), Unsupported, "containerd://2.0.7"},
		{node("v1.35.0", "cri-o://1.32.1"), Unsupported, "cri-o://1.32.1"},
		{func(p *Platform) { p.Autopilot = true }, Unsupported, "Autopilot"},
		{func(p *Platform) { p.Version = version.MajorMinor(1, 34) }, Doubtful, "the API server is 1.34"},
		{func(p *Platform) { p.Nodes = nil }, Doubtful, "no Linux node"},
		{func(p *Platform) { p.Nodes, p.NodesErr = nil, errors.New("forbidden") }, Doubtful, "forbidden"},
	} {
		p := Platform{Version: version.MajorMinor(1, 35)}
		node("v1.35.0", "containerd://2.2.10")(&p)
		c.change(&p)
		if got, why := p.ImageVolumes(); got != c.want || !strings.Contains(why, c.why) {
			t.Errorf("got %d, %q; want %d, %q", got, why, c.want, c.why)
		}
	}
}

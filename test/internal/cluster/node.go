package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeFlags are the API server's flags for a cluster with a node. There is no
// DNS and no kube-proxy, so it calls kubelets and Services' Pods by address.
var NodeFlags = []string{"--kubelet-preferred-address-types=InternalIP", "--enable-aggregator-routing"}

// NodeIP is where Pods reach the test. It is empty outside test/scripts/sandbox.sh.
func NodeIP() string { return os.Getenv("NODE_IP") }

// PrivateRegistry is a registry's address that both the node and its Pods reach.
func PrivateRegistry() string { return NodeIP() + ":5001" }

// containerd 1 reads this version, and containerd 2 converts it.
const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"] # it would write to the host's /opt

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
restrict_oom_score_adj = true # we may lack CAP_SYS_RESOURCE
cni = { bin_dir = "/usr/lib/cni", conf_dir = %q }
registry.config_path = %q
`

const cniConfig = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [
	{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "%s"}}]}`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# Logs and exec then work without client certificates.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# Ask nothing of the host that the sandbox cannot give.
failCgroupV1: false
failSwapOn: false
makeIPTablesUtilChains: false
maxOpenFiles: %d
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /run/volume-plugins
# A full disk on the host is no reason to evict.
evictionHard: {memory.available: 50Mi}
imageGCHighThresholdPercent: 100
registryPullQPS: 0
`

// StartNode adds the controllers, the scheduler, containerd and a kubelet. The pause image must sleep.
func (c *Cluster) StartNode(pauseImage string) error {
	if NodeIP() == "" {
		return errors.New("a node needs test/scripts/sandbox.sh; run make e2e")
	}
	var files syscall.Rlimit
	err := errors.Join(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files), c.write(map[string]string{
		"containerd.toml":   fmt.Sprintf(containerdConfig, pauseImage, c.path("cni"), c.path("registries")),
		"cni/pods.conflist": fmt.Sprintf(cniConfig, NodeIP()[:len(NodeIP())-1]+"0/16"),
		"kubelet.yaml":      fmt.Sprintf(kubeletConfig, files.Max),

		"registries/" + PrivateRegistry() + "/hosts.toml": fmt.Sprintf("[host.%q]\nskip_verify = true\n", "https://"+PrivateRegistry()),
	}))
	if err != nil {
		return err
	}

	containerd, err := c.start(c.runtimeTool("containerd"), "--config="+c.path("containerd.toml"))
	if err != nil {
		return err
	}
	if err := containerd.Await(func() error { _, err := os.Stat("/run/containerd/containerd.sock"); return err }); err != nil {
		return err
	}
	kubeconfig := "--kubeconfig=" + c.Kubeconfig
	_, controllersErr := c.start(c.tool("kube-controller-manager"), kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--root-ca-file="+c.path("crt"), "--flex-volume-plugin-dir=/run/volume-plugins", "--kube-api-qps=200")
	_, schedulerErr := c.start(c.tool("kube-scheduler"), kubeconfig, "--leader-elect=false", "--secure-port=0")
	c.kubelet, err = c.start(c.tool("kubelet"), kubeconfig, "--config="+c.path("kubelet.yaml"), "--node-ip="+NodeIP(), c.featureGates())
	if err := errors.Join(controllersErr, schedulerErr, err); err != nil {
		return err
	}
	return c.kubelet.Await(func() error {
		node, err := c.Client.CoreV1().Nodes().Get(context.Background(), "node", metav1.GetOptions{})
		if err == nil && len(node.Spec.Taints) > 0 {
			err = fmt.Errorf("the node has taints %v", node.Spec.Taints)
		}
		return err
	})
}

// KubeletErrors returns what the kubelet has logged as errors about a namespace's Pods. An event does not say why a hook failed.
func (c *Cluster) KubeletErrors(namespace string) string {
	var found strings.Builder
	for line := range strings.Lines(c.kubelet.Log()) {
		if strings.HasPrefix(line, "E") && strings.Contains(line, `pod="`+namespace+"/") {
			found.WriteString(line)
		}
	}
	return found.String()
}

// UnpackedBytes returns the space that the node's images take once unpacked, as containerd counts it.
func (c *Cluster) UnpackedBytes() (total int64, err error) {
	snapshots, err := c.ctr("snapshots", "list") // KEY [PARENT] KIND
	if err != nil {
		return 0, err
	}
	usage := []string{"snapshots", "usage", "-b"}
	for _, row := range snapshots {
		if row[len(row)-1] == "Committed" { // the others are containers' and mounts'
			usage = append(usage, row[0])
		}
	}
	layers, err := c.ctr(usage...) // KEY SIZE INODES
	if err != nil {
		return 0, err
	}
	for _, row := range layers {
		size, err := strconv.ParseInt(row[1], 10, 64)
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}

// KillContainer sends SIGKILL to the main process of the container that a Pod's status names by id.
func (c *Cluster) KillContainer(id string) error {
	_, err := c.ctr("tasks", "kill", "--signal=SIGKILL", strings.TrimPrefix(id, "containerd://"))
	return err
}

// ctr returns the rows of the table that containerd's client prints, without the heading.
func (c *Cluster) ctr(args ...string) (rows [][]string, err error) {
	out, err := exec.Command(c.runtimeTool("ctr"), append([]string{"--namespace=k8s.io"}, args...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("ctr %s: %w", strings.Join(args, " "), err)
	}
	for line := range strings.Lines(string(out)) {
		rows = append(rows, strings.Fields(line))
	}
	return rows[min(1, len(rows)):], nil
}

package cluster

import (
	"os"
	"path/filepath"
	"regexp"

	"github.com/keyferry/keyferry/test/internal/harness"
)

// Version is the version of a cluster unless a test asks for another. Its node has Debian's containerd, which cannot mount images.
const Version = "1.34.3"

// Newest is the version that test/tools/kubernetes pins. Its node has the containerd that test/tools/containerd pins.
var Newest = Pinned("kubernetes", "k8s.io/kubernetes")

// Pinned returns the version of a module that test/tools/NAME requires, without its "v".
func Pinned(name, module string) string {
	text, err := os.ReadFile(filepath.Join(harness.Root(), "test/tools", name, "go.mod"))
	if err != nil {
		panic(err)
	}
	requirement := regexp.MustCompile(`\s` + regexp.QuoteMeta(module) + ` v(\S+)`)
	return string(requirement.FindSubmatch(text)[1])
}

// MountsImages reports whether the cluster's node can mount an image volume.
func (c *Cluster) MountsImages() bool { return c.version == Newest }

// featureGates turns on what the next release of Kubernetes has by default, and Keyferry must keep working.
func (c *Cluster) featureGates() string {
	if c.version == Newest {
		return "--feature-gates=AtomicWriteVolumeUserFields=true"
	}
	return "--feature-gates="
}

// tool returns the path of one of Kubernetes's programs. Of other versions than Version and Newest, there is only the API server.
func (c *Cluster) tool(program string) string {
	switch {
	case c.version == Version || c.version == Newest:
		return harness.Tool("kubernetes-"+c.version, program)
	case program == "kube-apiserver":
		return harness.Tool("apiserver-"+c.version, program)
	default:
		return harness.Tool("kubernetes-"+Version, program)
	}
}

// runtimeTool returns the path of one of containerd's programs.
func (c *Cluster) runtimeTool(program string) string {
	if c.version == Newest {
		return harness.Tool("containerd-"+Pinned("containerd", "github.com/containerd/containerd/v2"), program)
	}
	return filepath.Join("/usr/bin", program)
}

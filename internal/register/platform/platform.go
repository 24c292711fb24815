// Package platform finds out what a cluster can do. install chooses its settings by that, and doctor judges them.
package platform

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/register"
)

// The signs of GKE Autopilot. The API group auto.gke.io is not one: Standard clusters serve it too.
const (
	autopilotNodePrefix = "gk3-"
	// autopilotNodeLabel also marks the nodes that Autopilot runs in a Standard cluster.
	autopilotNodeLabel = "cloud.google.com/autopilot-managed-node"
	// autopilotWebhook names a mutating configuration, which is there even while the cluster has no nodes.
	autopilotWebhook = "sasecret-redacter.config.common-webhooks.networking.gke.io"
)

// A Platform is what a cluster says of itself.
type Platform struct {
	// Version is the API server's, or the older one that it emulates.
	Version *version.Version
	// Nodes are the Linux nodes, in the order of their names.
	Nodes []corev1.Node
	// NodesErr is why the nodes could not be listed, which not everyone may.
	NodesErr error
	// Autopilot means that GKE Autopilot runs the cluster, or some of its nodes.
	Autopilot bool
}

// Read asks the cluster.
func Read(ctx context.Context, c kube.Client) (p Platform, err error) {
	info, err := c.Version(ctx)
	if err != nil {
		return p, fmt.Errorf("cannot reach the cluster: %w; check that kubectl get nodes works", err)
	}
	text := info.GitVersion
	if info.EmulationMinor != "" {
		text = info.EmulationMajor + "." + info.EmulationMinor
	}
	if p.Version, err = version.ParseGeneric(text); err != nil {
		return p, fmt.Errorf("cannot read the cluster's version: %w", err)
	}

	p.Nodes, p.NodesErr = linuxNodes(ctx, c)
	_, err = c.Resource(register.Kind(register.MutatingKind)).Get(ctx, autopilotWebhook, metav1.GetOptions{})
	p.Autopilot = err == nil
	for _, node := range p.Nodes {
		if strings.HasPrefix(node.Name, autopilotNodePrefix) || node.Labels[autopilotNodeLabel] == "true" {
			p.Autopilot = true
		}
	}
	return p, nil
}

// linuxNodes includes a node that has not reported its system yet, which then counts as one that we know nothing of.
func linuxNodes(ctx context.Context, c kube.Client) (nodes []corev1.Node, err error) {
	err = kube.Each(ctx, c.Core("", "Node"), "", func(o *unstructured.Unstructured) error {
		node, err := kube.Decode[corev1.Node](o, nil)
		if err == nil && node.Status.NodeInfo.OperatingSystem != string(corev1.Windows) {
			nodes = append(nodes, *node)
		}
		return err
	})
	return nodes, err
}

// IsBefore reports whether the API server is older than 1.minor.
func (p Platform) IsBefore(minor uint) bool { return p.Version.LessThan(version.MajorMinor(1, minor)) }

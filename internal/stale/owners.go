package stale

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/keyferry/keyferry/internal/kube"
)

// An owner names a Pod's controller, or a bare Pod.
type owner struct {
	namespace, group, kind, name string
}

// The API groups whose workloads can be rolled.
const apps, argo = "apps", "argoproj.io"

func (o owner) isRollout() bool { return o.group == argo && o.kind == "Rollout" }

func (o owner) canRoll() bool {
	return o.isRollout() || o.group == apps && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, o.kind)
}

func (o owner) resource(cluster kube.Client) dynamic.ResourceInterface {
	kind := schema.GroupVersionKind{Group: o.group, Version: "v1", Kind: o.kind}
	if o.isRollout() {
		kind.Version = "v1alpha1"
	}
	return cluster.Resource(kind).Namespace(o.namespace)
}

func controllerOf(object metav1.Object, otherwise owner) owner {
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil {
		return owner{otherwise.namespace, path.Dir(ref.APIVersion), ref.Kind, ref.Name}
	}
	return otherwise
}

type owners struct {
	cluster   kube.Client
	above     map[owner]owner // the controller of each ReplicaSet
	workloads map[owner]*Workload
}

func newOwners(cluster kube.Client) *owners {
	return &owners{cluster, map[owner]owner{}, map[owner]*Workload{}}
}

// of returns the workload that a Pod belongs to.
func (all *owners) of(ctx context.Context, p *runningPod) (*Workload, error) {
	o := controllerOf(p, owner{namespace: p.Namespace, kind: "Pod", name: p.Name})
	if o.group == apps && o.kind == "ReplicaSet" {
		if _, known := all.above[o]; !known {
			set, err := o.resource(all.cluster).Get(ctx, o.name, metav1.GetOptions{})
			all.above[o] = o
			if err == nil {
				all.above[o] = controllerOf(set, o)
			} else if !apierrors.IsNotFound(err) {
				return nil, fmt.Errorf("cannot find the owner of Pod %s/%s: %w", p.Namespace, p.Name, err)
			}
		}
		o = all.above[o]
	}
	if all.workloads[o] == nil {
		all.workloads[o] = &Workload{Namespace: o.namespace, Kind: o.kind, Name: o.name, owner: o}
	}
	return all.workloads[o], nil
}

func (all *owners) sorted() []*Workload {
	return slices.SortedFunc(maps.Values(all.workloads), func(a, b *Workload) int { return cmp.Compare(a.String(), b.String()) })
}

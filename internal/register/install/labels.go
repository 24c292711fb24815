package install

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keyferry/keyferry/internal/analyze/inventory"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/pod"
)

// The policy labels a Secret or a ConfigMap when it is written. Those that were stored before need a write.

// findUnlabelled returns the objects that have a reference and lack the label, in the namespaces that the policy serves.
func (p *Plan) findUnlabelled(ctx context.Context) (unlabelled []kube.Item, err error) {
	for _, namespace := range p.namespaces.names() {
		if !p.Registration.SelectsVolumesIn(p.namespaces[namespace]) {
			continue
		}
		for _, kind := range []string{pod.KindSecret, pod.KindConfigMap} {
			items, err := p.live.List(ctx, namespace, kind)
			if err != nil {
				return nil, err
			}
			for _, item := range items {
				if item.Metadata.Labels[contract.ReferencesLabel] == "" && inventory.HoldsReference(item.Object) {
					unlabelled = append(unlabelled, item)
				}
			}
		}
	}
	return unlabelled, nil
}

func (p *Plan) label(ctx context.Context, item kube.Item) error {
	const patch = `{"metadata": {"labels": {"` + contract.ReferencesLabel + `": "true"}}}`
	_, err := p.live.Core(item.Namespace, item.Kind).Patch(ctx, item.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot label %s in %s: %w", item, item.Namespace, err)
	}
	return nil
}

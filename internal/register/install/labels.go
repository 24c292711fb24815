package install

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/contract"
)

// The policy labels a Secret or a ConfigMap when it is written. Those that were stored before need a write.

func (p *Plan) label(ctx context.Context, item *analyze.Object) error {
	const patch = `{"metadata": {"labels": {"` + contract.ReferencesLabel + `": "true"}}}`
	_, err := p.live.Core(item.Namespace, item.Kind).Patch(ctx, item.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot label %s in %s: %w", item, item.Namespace, err)
	}
	return nil
}

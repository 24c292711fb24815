package install

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/contract"
)

// The policy labels a Secret or a ConfigMap when it is written. Those that were stored before need a write.

func (p *Plan) label(ctx context.Context, item *analyze.Object) error {
	const patch = `{"metadata": {"labels": {"` + contract.ReferencesLabel + `": "true"}}}`
	err := p.live.Patch(types.MergePatchType).AbsPath("/api/v1/namespaces", item.Namespace, strings.ToLower(item.Kind)+"s", item.Name).
		Body([]byte(patch)).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot label %s in %s: %w", item, item.Namespace, err)
	}
	return nil
}

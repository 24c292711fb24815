package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
)

// Contents are the objects that may hold a reference or take one.
type Contents struct {
	Objects []*objects.Object
	// Forbidden has the API server's refusal for each kind that the user may not list.
	Forbidden map[string]error
}

// ReadContents lists the Pods, Secrets and ConfigMaps of a namespace. For the empty name it lists those of all, and the Namespaces.
func (c Client) ReadContents(ctx context.Context, namespace string) (Contents, error) {
	kinds := []string{"Pod", pod.KindSecret, pod.KindConfigMap}
	if namespace == "" {
		kinds = append(kinds, "Namespace")
	}
	contents := Contents{Forbidden: map[string]error{}}
	for _, kind := range kinds {
		items, err := c.List(ctx, namespace, kind)
		if apierrors.IsForbidden(err) {
			contents.Forbidden[kind] = err
		} else if err != nil {
			return contents, err
		}
		for _, item := range items {
			contents.Objects = append(contents.Objects, item.Object)
		}
	}
	return contents, nil
}

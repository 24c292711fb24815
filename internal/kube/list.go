package kube

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"

	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/register"
)

// Each visits the objects that a field selector takes. It reads them in pages, so that few are in memory at once.
func Each(ctx context.Context, resource dynamic.ResourceInterface, selector string, visit func(*unstructured.Unstructured) error) error {
	pages := pager.ListPager{
		PageSize: 200,
		PageFn:   func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return resource.List(ctx, o) },
	}
	return pages.EachListItemWithAlloc(ctx, metav1.ListOptions{FieldSelector: selector}, func(object runtime.Object) error {
		return visit(object.(*unstructured.Unstructured))
	})
}

// An Item is an object of a list.
type Item struct {
	*objects.Object
	Metadata metav1.ObjectMeta
}

// List returns the objects of a core kind in a namespace, or in all if that is empty.
// It leaves out the Secrets that no container is meant to resolve.
func (c Client) List(ctx context.Context, namespace, kind string) (items []Item, err error) {
	var selector string
	if kind == pod.KindSecret {
		selector = "type!=" + strings.Join(register.UnguardedSecretTypes, ",type!=")
	}
	err = Each(ctx, c.Core(namespace, kind), selector, func(o *unstructured.Unstructured) error {
		data, err := o.MarshalJSON()
		if err != nil {
			return err
		}
		view, err := pod.DecodeObject[metav1.PartialObjectMetadata](data)
		if err != nil {
			return err
		}
		object := &objects.Object{Kind: kind, Namespace: view.Namespace, Name: view.Name, JSON: data, Place: "the cluster"}
		items = append(items, Item{object, view.ObjectMeta})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list %ss: %w", strings.ToLower(kind), err)
	}
	return items, nil
}

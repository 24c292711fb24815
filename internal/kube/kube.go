// Package kube is a small client for the API server.
// It takes raw paths, since the typed clients would link every API group, and know only current versions.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/register"
)

// A Client talks to one cluster.
type Client struct{ rest.Interface }

// New returns a client that prints no warnings.
func New(config *rest.Config) (Client, error) {
	config = dynamic.ConfigFor(config)
	config.WarningHandler, config.QPS = rest.NoWarnings{}, -1
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return Client{}, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	return Client{client}, nil
}

// Get reads the object at path into a view of it.
func Get[T any](ctx context.Context, c Client, path string) (*T, error) {
	return Decode[T](c.Get().AbsPath(path).Do(ctx))
}

// Decode reads a reply into a view of it.
func Decode[T any](result rest.Result) (*T, error) {
	if err := result.Error(); err != nil { // unlike Raw's, it has the server's own message
		return nil, err
	}
	body, _ := result.Raw()
	return pod.DecodeObject[T](body)
}

// An Item is an object of a list.
type Item struct {
	*objects.Object
	Metadata metav1.ObjectMeta
}

// List returns the objects of a core kind in a namespace, or in all if that is empty.
// It leaves out the Secrets that no container is meant to resolve.
func (c Client) List(ctx context.Context, namespace, kind string) (items []Item, err error) {
	resource := strings.ToLower(kind) + "s"
	path := "/api/v1/" + resource
	if namespace != "" {
		path = "/api/v1/namespaces/" + namespace + "/" + resource
	}
	for token := ""; ; {
		request := c.Get().AbsPath(path).Param("limit", "200").Param("continue", token)
		if kind == pod.KindSecret {
			request.Param("fieldSelector", "type!="+strings.Join(register.UnguardedSecretTypes, ",type!="))
		}
		page, err := Decode[struct {
			Metadata metav1.ListMeta   `json:"metadata"`
			Items    []json.RawMessage `json:"items"`
		}](request.Do(ctx))
		if err != nil {
			return nil, fmt.Errorf("cannot list %s: %w", resource, err)
		}
		for _, item := range page.Items {
			view, err := pod.DecodeObject[struct {
				Metadata metav1.ObjectMeta `json:"metadata"`
			}](item)
			if err != nil {
				return nil, fmt.Errorf("cannot read one of the %s: %w", resource, err)
			}
			meta := view.Metadata
			object := &objects.Object{Kind: kind, Namespace: meta.Namespace, Name: meta.Name, JSON: item, Place: "the cluster"}
			items = append(items, Item{object, meta})
		}
		token = page.Metadata.Continue
		if token == "" {
			return items, nil
		}
	}
}

package sync

import (
	"context"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/sync/synced"
)

// A Cluster is one namespace of an API server.
type Cluster struct {
	DryRun bool

	client    kube.Client
	untimed   kube.Client // for the informer, since a watch has no end
	namespace string
}

// NewCluster makes no request.
func NewCluster(client kube.Client, namespace string) (*Cluster, error) {
	config := rest.CopyConfig(client.Config)
	config.Timeout = 0
	untimed, err := kube.New(config)
	return &Cluster{client: client, untimed: untimed, namespace: namespace}, err
}

// Account returns the NAMESPACE/NAME of the ServiceAccount that we run as, for the grant that an error suggests.
// It is empty for any other user, and before Kubernetes 1.28.
func (c *Cluster) Account(ctx context.Context) string {
	kind := authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview")
	request := &unstructured.Unstructured{}
	request.SetGroupVersionKind(kind)
	review, err := kube.Decode[authenticationv1.SelfSubjectReview](c.client.Resource(kind).Create(ctx, request, metav1.CreateOptions{}))
	if err != nil {
		return ""
	}
	if account, is := strings.CutPrefix(review.Status.UserInfo.Username, "system:serviceaccount:"); is {
		return strings.Replace(account, ":", "/", 1)
	}
	return ""
}

// notHelms is the field selector that leaves out Helm's releases, which are large.
const notHelms = "type!=helm.sh/release.v1"

func (c *Cluster) listWatch() *cache.ListWatch {
	secrets := c.untimed.Core(c.namespace, pod.KindSecret)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			o.FieldSelector = notHelms
			return secrets.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.FieldSelector = notHelms
			return secrets.Watch(ctx, o)
		},
	}
}

// trim turns a listed object into the Secret to keep in memory. Only sources, and the Secrets that we write, keep their data.
// It is an informer's transform, so it may be given its own result.
func trim(object any) (any, error) {
	listed, isListed := object.(*unstructured.Unstructured)
	if !isListed {
		return object, nil
	}
	secret, err := kube.Decode[corev1.Secret](listed, nil)
	if err != nil || synced.IsSource(secret.Annotations) || synced.IsWritten(secret) {
		return secret, err
	}
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: secret.Namespace, Name: secret.Name, ResourceVersion: secret.ResourceVersion,
	}}, nil
}

func (c *Cluster) list(ctx context.Context) (index, error) {
	secrets := index{cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexers), c.namespace}
	return secrets, kube.Each(ctx, c.client.Core(c.namespace, pod.KindSecret), notHelms, func(listed *unstructured.Unstructured) error {
		secret, err := trim(listed)
		if err != nil {
			return err
		}
		return secrets.Add(secret)
	})
}

// write is a server-side apply, which takes back the fields that someone else has changed.
func (c *Cluster) write(ctx context.Context, object runtime.Object) (*unstructured.Unstructured, error) {
	options := metav1.ApplyOptions{FieldManager: contract.SyncAccount, Force: true}
	if c.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	body := kube.Encode(object)
	return c.client.Core(c.namespace, body.GetKind()).Apply(ctx, body.GetName(), body, options)
}

// apply fails with a conflict unless the Secret is still as we saw it, or does not exist. So it never takes over another's.
func (c *Cluster) apply(ctx context.Context, wanted, seen *corev1.Secret) (*corev1.Secret, error) {
	wanted.ResourceVersion = "1" // no Secret has it, and it is ignored where there is none
	if seen != nil {
		wanted.ResourceVersion = seen.ResourceVersion
	}
	return kube.Decode[corev1.Secret](c.write(ctx, wanted))
}

// Failures returns what the Events say of the sources whose last sync has failed. It has none for a user who may not list Events.
func Failures(ctx context.Context, c kube.Client, namespace string) map[types.UID]string {
	messages := map[types.UID]string{}
	_ = kube.Each(ctx, c.Core(namespace, "Event"), "reason="+contract.SyncFailedReason, func(listed *unstructured.Unstructured) error {
		event, err := kube.Decode[corev1.Event](listed, nil)
		if err == nil {
			messages[event.InvolvedObject.UID] = event.Message
		}
		return err
	})
	return messages
}

// announce keeps one Event for each source, which says why it has failed, or that it no longer does.
func (c *Cluster) announce(ctx context.Context, r *Result) diag.List {
	const maxMessage = 1024
	if c.DryRun {
		return nil
	}
	event := &corev1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{Name: contract.SyncAccount + "." + string(r.source.UID)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Secret", Namespace: c.namespace, Name: r.Source, UID: r.source.UID,
		},
		Source: corev1.EventSource{Component: contract.SyncAccount}, Count: 1, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(),
		Type: corev1.EventTypeNormal, Reason: "Synced", Message: "Secret " + r.Secret + " is current",
	}
	if r.State == StateFailed {
		event.Type, event.Reason = corev1.EventTypeWarning, contract.SyncFailedReason
		event.Message = strings.ToValidUTF8(r.message[:min(len(r.message), maxMessage)], "")
	}
	if _, err := c.write(ctx, event); err != nil {
		return diag.List{diag.Warningf(diag.WriteFailed, "cannot write the Event that says so: %v", err)}
	}
	return nil
}

package sync

import (
	"context"
	"encoding/json"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/sync/synced"
)

// A Cluster is one namespace of an API server.
type Cluster struct {
	DryRun bool

	client    *rest.RESTClient
	namespace string
}

// NewCluster knows only the core API group, since client-go's typed clients would link every other.
func NewCluster(config *rest.Config, namespace string) (*Cluster, error) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.WarningHandler, config.QPS, config.Timeout = rest.NoWarnings{}, -1, 0 // a watch has no end
	client, err := rest.RESTClientFor(config)
	return &Cluster{client: client, namespace: namespace}, err
}

// Account returns the NAMESPACE/NAME of the ServiceAccount that we run as, for the grant that an error suggests.
// It is empty for any other user, and before Kubernetes 1.28.
func (c *Cluster) Account(ctx context.Context) string {
	request := c.client.Post().AbsPath("/apis/authentication.k8s.io/v1/selfsubjectreviews").Timeout(requestTimeout).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte("{}"))
	review, err := kube.Decode[authenticationv1.SelfSubjectReview](request.Do(ctx))
	if err != nil {
		return ""
	}
	if account, is := strings.CutPrefix(review.Status.UserInfo.Username, "system:serviceaccount:"); is {
		return strings.Replace(account, ":", "/", 1)
	}
	return ""
}

// listWatch leaves out Helm's releases, which are large.
func (c *Cluster) listWatch() *cache.ListWatch {
	return cache.NewListWatchFromClient(c.client, "secrets", c.namespace, fields.OneTermNotEqualSelector("type", "helm.sh/release.v1"))
}

// trim keeps in memory only the data of sources and of the Secrets that we write.
func trim(secret *corev1.Secret) *corev1.Secret {
	if synced.IsSource(secret.Annotations) || synced.IsWritten(secret) {
		return secret
	}
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: secret.Namespace, Name: secret.Name, ResourceVersion: secret.ResourceVersion,
	}}
}

func (c *Cluster) list(ctx context.Context) (index, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	secrets := index{cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexers), c.namespace}
	err := pager.New(c.listWatch().ListWithContext).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		return secrets.Add(trim(object.(*corev1.Secret)))
	})
	return secrets, err
}

// patch is a server-side apply, which takes back the fields that someone else has changed.
func (c *Cluster) patch(resource, name string, object runtime.Object) *rest.Request {
	body, _ := json.Marshal(object)
	request := c.client.Patch(types.ApplyPatchType).Namespace(c.namespace).Resource(resource).Name(name).Timeout(requestTimeout).
		Param("fieldManager", contract.SyncAccount).Param("force", "true").Body(body)
	if c.DryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return request
}

// apply fails with a conflict unless the Secret is still as we saw it, or does not exist. So it never takes over another's.
func (c *Cluster) apply(ctx context.Context, wanted, seen *corev1.Secret) (*corev1.Secret, error) {
	wanted.ResourceVersion = "1" // no Secret has it, and it is ignored where there is none
	if seen != nil {
		wanted.ResourceVersion = seen.ResourceVersion
	}
	var written corev1.Secret
	return &written, c.patch("secrets", wanted.Name, wanted).Do(ctx).Into(&written)
}

// Failures returns what the Events say of the sources whose last sync has failed. It has none for a user who may not list Events.
func Failures(ctx context.Context, client rest.Interface, namespace string) map[types.UID]string {
	messages := map[types.UID]string{}
	request := client.Get().AbsPath("/api/v1/namespaces", namespace, "events").Timeout(requestTimeout).
		Param("fieldSelector", "reason="+contract.SyncFailedReason)
	if events, err := kube.Decode[corev1.EventList](request.Do(ctx)); err == nil {
		for _, event := range events.Items {
			messages[event.InvolvedObject.UID] = event.Message
		}
	}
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
	if err := c.patch("events", event.Name, event).Do(ctx).Error(); err != nil {
		return diag.List{diag.Warningf(diag.WriteFailed, "cannot write the Event that says so: %v", err)}
	}
	return nil
}

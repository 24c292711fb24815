package install

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/keyferry/keyferry/internal/contract"
)

// A server-side apply removes only the fields that its own manager alone has written. So before it, we take over those of
// other managers: an earlier release, kubectl apply, or whoever has edited the object.
//
// client-go's csaupgrade does that for whole managers. It would remove the annotation that asks a CA injector for a caBundle,
// and would leave a webhook that another server-side apply has added.

// takeOver makes fieldManager the only owner of our fields. It changes nothing else in the object.
func takeOver(ctx context.Context, resource dynamic.ResourceInterface, wanted object) error {
	stored, err := resource.Get(ctx, wanted.GetName(), metav1.GetOptions{})
	if err == nil && len(stored.GetManagedFields()) == 0 {
		// The object is older than managedFields, or someone has cleared them. Any apply makes the API server record them.
		empty := &unstructured.Unstructured{}
		empty.SetGroupVersionKind(wanted.GroupVersionKind())
		empty.SetName(wanted.GetName())
		stored, err = resource.Apply(ctx, wanted.GetName(), empty, metav1.ApplyOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return err
	}
	entries, isChanged, err := takenOver(stored, wanted)
	if err != nil || !isChanged {
		return err
	}
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{
		"metadata": {ResourceVersion: stored.GetResourceVersion(), ManagedFields: entries},
	})
	if err != nil {
		return err
	}
	_, err = resource.Patch(ctx, wanted.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// metadataMaps get no owner as a whole. Kubernetes 1.21 gives every key of a map back to a manager that owns only the map.
var metadataMaps = fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "labels"), fieldpath.MakePathOrDie("metadata", "annotations"))

// takenOver returns the stored managedFields as takeOver leaves them.
func takenOver(stored, wanted object) (entries []metav1.ManagedFieldsEntry, isChanged bool, err error) {
	ours, taken := ourFields(stored, wanted), fieldpath.NewSet()
	for _, entry := range stored.GetManagedFields() {
		owned := fieldpath.NewSet()
		if err := owned.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
			return nil, false, fmt.Errorf("cannot read the fields of manager %s: %w", entry.Manager, err)
		}
		owned = owned.Difference(metadataMaps)
		rest := owned.RecursiveDifference(ours)
		taken = taken.Union(owned.Difference(rest))
		if entry.Manager == fieldManager && entry.Operation == metav1.ManagedFieldsOperationApply {
			// The rest is what a user has added for kubectl apply --server-side. With no owner, it stays.
			isChanged = isChanged || !rest.Empty()
			continue
		}
		isChanged = isChanged || !rest.Equals(owned)
		entry.FieldsV1 = encode(rest)
		entries = append(entries, entry)
	}
	return append(entries, metav1.ManagedFieldsEntry{
		Manager: fieldManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: stored.GetAPIVersion(),
		FieldsType: "FieldsV1", FieldsV1: encode(taken),
	}), isChanged, nil
}

// ourFields are all of an object's content, and the labels and annotations that any release of Keyferry writes.
func ourFields(stored, wanted object) *fieldpath.Set {
	ours := fieldpath.NewSet(fieldpath.MakePathOrDie(contentField(wanted)))
	add := func(field, key string) { ours.Insert(fieldpath.MakePathOrDie("metadata", field, key)) }
	add("annotations", corev1.LastAppliedConfigAnnotation)
	for key := range stored.GetAnnotations() {
		if strings.HasPrefix(key, contract.KeyPrefix) || wanted.GetAnnotations()[key] != "" {
			add("annotations", key)
		}
	}
	for key := range wanted.GetLabels() {
		add("labels", key)
	}
	return ours
}

func encode(set *fieldpath.Set) *metav1.FieldsV1 {
	data, _ := set.ToJSON() // its paths came from JSON
	fields := &metav1.FieldsV1{}
	fields.SetRawBytes(data)
	return fields
}

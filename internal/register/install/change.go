package install

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/register"
)

// A change is one write. An object is replaced whole: server-side apply would keep the fields that an earlier
// kubectl apply owns, such as a matchCondition that has since been renamed, and old clusters do not have it.
type change struct {
	verb   string
	object object
}

// The verbs.
const (
	create = "create"
	update = "update"
	remove = "remove"
)

func (c change) String() string { return c.verb + " " + c.object.GetKind() + " " + c.object.GetName() }

func (l *live) puts(objects ...object) (changes []change) {
	for _, o := range objects {
		verb := update
		if find(l.objects, o.GetKind(), o.GetName()) == nil {
			verb = create
		}
		changes = append(changes, change{verb, o})
	}
	return changes
}

func removals(objects []object) (changes []change) {
	for _, o := range objects {
		changes = append(changes, change{remove, o})
	}
	return changes
}

// try makes the changes as dry runs, and returns those that would have an effect.
// Its comparison is of what the server would store, so defaults and Autopilot's rewrites are no difference.
func (l *live) try(ctx context.Context, changes []change) (needed []change, err error) {
	for _, c := range changes {
		stored := find(l.objects, c.object.GetKind(), c.object.GetName())
		if err := checkUnowned(stored); err != nil {
			return nil, err
		}
		result, err := l.send(ctx, c, true)
		if err != nil {
			return nil, fmt.Errorf("%w; nothing has changed", err)
		}
		if c.verb != update || !isSame(stored, result) {
			needed = append(needed, c)
		}
	}
	return needed, nil
}

func checkUnowned(stored object) error {
	if stored == nil {
		return nil
	}
	if owner := register.OwnerOf(stored); owner != nil {
		return fmt.Errorf("%s manages the %s %s, so nothing has changed; use it instead: %s",
			owner.Name, stored.GetKind(), stored.GetName(), owner.Upgrade)
	}
	return nil
}

func isSame(a, b object) bool {
	return maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations()) &&
		reflect.DeepEqual(a.Object["webhooks"], b.Object["webhooks"]) && reflect.DeepEqual(a.Object["spec"], b.Object["spec"])
}

// send returns the object as the server has it afterwards.
func (l *live) send(ctx context.Context, c change, dryRun bool) (result object, err error) {
	if !l.isServed[c.object.GetKind()] {
		return nil, fmt.Errorf("cannot %s: the cluster does not serve that kind", c)
	}
	var mode []string
	if dryRun {
		mode = []string{metav1.DryRunAll}
	}
	resource, name := l.Resource(c.object.GroupVersionKind()), c.object.GetName()
	switch c.verb {
	case create:
		result, err = resource.Create(ctx, replacement(c.object, &unstructured.Unstructured{}), metav1.CreateOptions{DryRun: mode})
	case update:
		// A controller may write a policy's status, or a caBundle, at any time.
		err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
			stored, err := resource.Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				result, err = resource.Update(ctx, replacement(c.object, stored), metav1.UpdateOptions{DryRun: mode})
			}
			return err
		})
	case remove:
		err = resource.Delete(ctx, name, metav1.DeleteOptions{DryRun: mode})
		if apierrors.IsNotFound(err) {
			err = nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot %s: %w", c, err)
	}
	return result, nil
}

// replacement returns the wanted object, with the metadata that others have given the stored one.
// It records itself as kubectl apply would, so that doctor can tell drift, and a later kubectl apply knows what to remove.
func replacement(wanted, stored object) object {
	o := wanted.DeepCopy()
	o.SetAnnotations(merged(nil, wanted.GetAnnotations()))
	applied, _ := o.MarshalJSON() // it holds only what JSON can

	annotations := stored.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, contract.KeyPrefix) })
	annotations = merged(annotations, wanted.GetAnnotations())
	annotations[corev1.LastAppliedConfigAnnotation] = string(applied)

	o.SetAnnotations(annotations)
	o.SetLabels(merged(stored.GetLabels(), wanted.GetLabels()))
	o.SetFinalizers(stored.GetFinalizers())
	o.SetOwnerReferences(stored.GetOwnerReferences())
	o.SetResourceVersion(stored.GetResourceVersion())
	return o
}

func merged(base, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

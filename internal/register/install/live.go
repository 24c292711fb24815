package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/register"
)

// An object is of any kind in the API group admissionregistration.k8s.io.
type object = *unstructured.Unstructured

// live is what a cluster has in that group.
type live struct {
	kube.Client
	resources            map[string]string       // by kind
	objects              []object                // those that are named as ours are
	mutating, validating *register.Configuration // two of those; nil if absent
}

func readLive(ctx context.Context, c kube.Client) (*live, error) {
	const group = "/apis/" + registrationv1.GroupName
	served, err := kube.Get[metav1.APIResourceList](ctx, c, group+"/v1")
	if apierrors.IsNotFound(err) {
		served, err = kube.Get[metav1.APIResourceList](ctx, c, group+"/v1beta1")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the API group %s: %w", registrationv1.GroupName, err)
	}

	l := &live{Client: c, resources: map[string]string{}}
	for _, resource := range served.APIResources {
		if strings.Contains(resource.Name, "/") { // a subresource
			continue
		}
		l.resources[resource.Kind] = resource.Name
		list := &unstructured.UnstructuredList{}
		if err := c.Get().AbsPath("/apis", served.GroupVersion, resource.Name).Do(ctx).Into(list); err != nil {
			return nil, fmt.Errorf("cannot list %s: %w", resource.Name, err)
		}
		for _, o := range list.Items {
			if strings.HasPrefix(o.GetName(), register.Name) {
				l.objects = append(l.objects, &o)
			}
		}
	}
	if l.mutating, err = l.configuration(register.MutatingKind); err != nil {
		return nil, err
	}
	l.validating, err = l.configuration(register.ValidatingKind)
	return l, err
}

func find(objects []object, kind, name string) object {
	if i := slices.IndexFunc(objects, func(o object) bool { return o.GetKind() == kind && o.GetName() == name }); i >= 0 {
		return objects[i]
	}
	return nil
}

func (l *live) configuration(kind string) (c *register.Configuration, err error) {
	if o := find(l.objects, kind, register.Name); o != nil {
		c = &register.Configuration{}
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, c)
	}
	return c, err
}

// guardMode is empty if nothing is installed.
func (l *live) guardMode() string {
	binding := find(l.objects, "ValidatingAdmissionPolicyBinding", register.UnresolvedPolicy)
	if binding == nil && l.mutating == nil && l.validating == nil {
		return ""
	}
	if binding == nil {
		return register.GuardOff
	}
	actions, _, _ := unstructured.NestedStringSlice(binding.Object, "spec", "validationActions")
	if slices.Contains(actions, string(registrationv1.Deny)) {
		return register.GuardDeny
	}
	return register.GuardWarn
}

func isConfiguration(o object) bool {
	return o.GetKind() == register.MutatingKind || o.GetKind() == register.ValidatingKind
}

// leftOver returns what an earlier install wrote and this one does not want.
// A webhook configuration under another name is the user's copy: no install writes one.
func (l *live) leftOver(wanted []object) []object {
	return slices.DeleteFunc(slices.Clone(l.objects), func(o object) bool {
		isOurs := o.GetLabels()[register.NameLabel] == register.Name && !isConfiguration(o)
		return !isOurs || find(wanted, o.GetKind(), o.GetName()) != nil
	})
}

// Package inventory turns Kubernetes objects into what the runner would start with, and asks package resolve for the references.
//
// It plays the kubelet: it expands a container's variables and arguments, and mounts its Secrets and ConfigMaps.
// It sees what the webhook cannot, and of a Secret's values only a well-formed reference reaches a Use.
package inventory

import (
	"cmp"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
)

// Options say how to read the objects.
type Options struct {
	// Namespace is that of objects that name none.
	Namespace string
	// Lists, if it is set, picks values with no reference that Container.Variables must have even if they come from envFrom.
	Lists func(value string) bool
	// Replaced takes each running Pod for the one that will replace it.
	Replaced bool
}

// An Inventory is the workloads among some objects, and the Secrets and ConfigMaps that they may use.
type Inventory struct {
	Workloads []*Workload
	Sources   []*Source
	// Unseen has the Secrets and ConfigMaps that the objects lack, and that the variables discovered so far come from.
	Unseen map[string]bool

	replaced    bool
	byName      map[sourceName]*Source
	firstByName map[pod.Object]*Source // in any namespace
}

type sourceName struct {
	pod.Object
	namespace string
}

// A Workload is a Pod or a Pod template.
type Workload struct {
	*objects.Template
	Namespace string
	Labels    map[string]string
	// IsLive says that it is a Pod that admission is done with, as kubectl get prints one.
	IsLive bool

	inventory *Inventory
}

// New reads the objects. Its error names all those that it cannot read.
func New(all []*objects.Object, o Options) (*Inventory, error) {
	inv := &Inventory{
		Unseen: map[string]bool{}, replaced: o.Replaced, byName: map[sourceName]*Source{}, firstByName: map[pod.Object]*Source{},
	}
	var errs []error
	for _, object := range all {
		if object.Is(pod.KindSecret) || object.Is(pod.KindConfigMap) {
			errs = append(errs, inv.addSource(object, o))
		} else {
			errs = append(errs, inv.addWorkloads(object, o))
		}
	}
	return inv, errors.Join(errs...)
}

func (inv *Inventory) addSource(object *objects.Object, o Options) error {
	s, err := newSource(object, o)
	if err != nil {
		return object.Errorf("%w", err)
	}
	inv.Sources = append(inv.Sources, s)
	inv.byName[sourceName{s.Object, s.Namespace}] = s
	inv.firstByName[s.Object] = cmp.Or(inv.firstByName[s.Object], s)
	return nil
}

// podExtras are the parts of a Pod that the webhook has no need to read.
type podExtras struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Status struct {
		Phase corev1.PodPhase `json:"phase"`
	} `json:"status"`
}

func (inv *Inventory) addWorkloads(object *objects.Object, o Options) error {
	templates, err := object.Templates()
	if err != nil {
		return err
	}
	for _, t := range templates {
		extras, err := objects.View[podExtras](t)
		if err != nil {
			return err
		}
		inv.Workloads = append(inv.Workloads, &Workload{
			Template: t, Namespace: cmp.Or(object.Namespace, o.Namespace),
			Labels: extras.Metadata.Labels, IsLive: extras.Status.Phase != "" && !o.Replaced, inventory: inv,
		})
	}
	return nil
}

// source returns nil if the objects lack it. Charts name the namespace on some objects and not on others.
func (w *Workload) source(o pod.Object) *Source {
	inv := w.inventory
	exact := inv.byName[sourceName{o, w.Namespace}]
	if w.Namespace == "" {
		return cmp.Or(exact, inv.firstByName[o])
	}
	return cmp.Or(exact, inv.byName[sourceName{Object: o}])
}

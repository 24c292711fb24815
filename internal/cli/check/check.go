// Package check traces every reference in a set of manifests to each place
// where a container gets it. It sees what the webhook cannot: Secrets and ConfigMaps.
//
// Of their values, only a well-formed reference ever reaches the report.
package check

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/cli/catalog"
	"github.com/keyferry/keyferry/internal/cli/objects"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/image"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/pod"
)

// Options describe the cluster that the manifests are for.
type Options struct {
	Namespace    string // of objects that name none
	Auto         bool   // every namespace is labelled keyferry/wrap: auto
	OptIn        bool   // the webhook is registered with --opt-in
	AllowSkipped bool   // a skipped container reads its references itself

	// The webhook's settings.
	Lookups   image.Policy
	Injection inject.Options

	Project, ProjectNumber string // the cluster's, for the grants

	// Live, unless it is nil, is asked about each secret.
	Live *catalog.Catalog
}

type checker struct {
	Options
	stores         []*store
	storesByName   map[pod.Object][]*store // across namespaces
	autoNamespaces map[string]bool         // by the Namespace objects given
	accounts       map[account]*corev1.ServiceAccount
	unseen         map[string]bool
	workloads      []*workload
	unfollowed     []*objects.Object // these have references, and no Pod that we can find
}

// read indexes the objects and traces their workloads. Its error names those that it cannot read.
func read(all []*objects.Object, o Options) (*checker, error) {
	labelled, err := objects.LabelledNamespaces(all, contract.WrapKey, contract.Auto)
	c := &checker{
		Options: o, storesByName: map[pod.Object][]*store{}, autoNamespaces: labelled,
		accounts: map[account]*corev1.ServiceAccount{}, unseen: map[string]bool{},
	}
	errs := []error{err}
	for _, object := range all {
		errs = append(errs, c.index(object))
	}
	for _, object := range all {
		templates, err := object.Templates()
		if errs = append(errs, err); object.HasStrayReference() {
			c.unfollowed = append(c.unfollowed, object)
		}
		for _, t := range templates {
			w, err := c.newWorkload(t)
			c.workloads, errs = append(c.workloads, w), append(errs, err)
		}
	}
	return c, errors.Join(errs...)
}

// Check reports on the objects. Its error names those that it cannot read.
func Check(ctx context.Context, all []*objects.Object, o Options) (*Report, error) {
	c, err := read(all, o)
	if err != nil {
		return nil, err
	}
	report := &Report{Findings: []Finding{}, Grants: append([]Grant{}, c.grants()...), Unseen: append([]string{}, slices.Sorted(maps.Keys(c.unseen))...)}
	for _, w := range c.workloads {
		report.Findings = append(report.Findings, slices.Concat(w.findings(), w.predictions(), w.lookalikes())...)
		if cost, refreshes := w.cost(); refreshes {
			report.Costs = append(report.Costs, cost)
		}
	}
	for _, object := range c.unfollowed {
		report.Findings = append(report.Findings, Finding{Namespace: c.namespaceOf(object), Object: object.String()}.
			with(diag.Warningf(diag.KindUnknown, "it has a reference that check cannot follow to a container").
				WithFix("check its apiVersion, or give check the Pods that it makes")))
	}
	report.Findings = append(report.Findings, slices.Concat(c.checkLeftovers(), c.checkDisguises())...)
	if o.Live != nil {
		report.Findings = append(report.Findings, c.live(ctx, o.Live)...)
	}
	return report, nil
}

// MissingAnnotations returns the annotations that each object's Pods lack in order to get all their secrets, in the order of its Templates.
func MissingAnnotations(all []*objects.Object, o Options) (map[*objects.Object][]map[string]string, error) {
	c, err := read(all, o)
	if err != nil {
		return nil, err
	}
	missing := map[*objects.Object][]map[string]string{}
	for _, w := range c.workloads {
		missing[w.Object] = append(missing[w.Object], w.missingAnnotations())
	}
	return missing, nil
}

func (c *checker) namespaceOf(o *objects.Object) string { return cmp.Or(o.Namespace, c.Namespace) }

// index notes what workloads may depend on.
func (c *checker) index(o *objects.Object) (err error) {
	switch {
	case o.Is(pod.KindSecret), o.Is(pod.KindConfigMap):
		err = c.addStore(o)
	case o.Is("ServiceAccount"):
		var sa *corev1.ServiceAccount
		if sa, err = pod.DecodeObject[corev1.ServiceAccount](o.JSON); err == nil {
			c.accounts[account{c.namespaceOf(o), o.Name}] = sa
		}
	}
	if err != nil {
		return o.Errorf("%w", err)
	}
	return nil
}

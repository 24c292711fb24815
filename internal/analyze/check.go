// Package analyze says of every reference in a set of manifests whether the app gets the secret, and if not, what would give it.
// It joins what package inventory finds with what the webhook would do.
package analyze

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/analyze/inventory"
	"github.com/keyferry/keyferry/internal/analyze/pipeline"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/image"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/store/catalog"
	"github.com/keyferry/keyferry/internal/sync/synced"
)

// Options describe the cluster that the manifests are for.
type Options struct {
	Namespace    string // of objects that name none
	Auto         bool   // every namespace is labelled keyferry/wrap: auto
	OptIn        bool   // the webhook is registered with --opt-in
	AllowSkipped bool   // a skipped container reads its references itself

	Selects  bool // the cluster selects the volumes that have references
	Replaced bool // a running Pod stands for the one that will replace it
	// The webhook's settings.
	Lookups   image.Policy
	Injection inject.Options

	Project, ProjectNumber string // the cluster's, for the grants

	// Live, unless it is nil, is asked about each secret.
	Live *catalog.Catalog
}

type checker struct {
	Options
	inventory *inventory.Inventory
	accounts  map[account]*corev1.ServiceAccount
	workloads []*workload
	secrets   secrets
}

// read analyses the workloads. Its error names all the objects that it cannot read.
func read(all []*objects.Object, o Options) (*checker, error) {
	inv, inventoryErr := inventory.New(all, inventory.Options{Namespace: o.Namespace, Lists: mayBeMistake, Replaced: o.Replaced})
	labelled, labelErr := objects.LabelledNamespaces(all, contract.WrapKey, contract.Auto)
	accounts, accountErr := readAccounts(all, o.Namespace)
	secrets, secretErr := readSecrets(all, o.Namespace)
	if err := errors.Join(cmp.Or(inventoryErr, secretErr), labelErr, accountErr); err != nil {
		return nil, err
	}
	c := &checker{Options: o, inventory: inv, accounts: accounts, secrets: secrets}
	for _, w := range inv.Workloads {
		c.workloads = append(c.workloads, c.newWorkload(w, o.Auto || labelled[w.Namespace]))
	}
	return c, nil
}

// Check reports on the objects. Its error names those that it cannot read.
func Check(ctx context.Context, all []*objects.Object, o Options) (*Report, error) {
	c, err := read(all, o)
	if err != nil {
		return nil, err
	}
	for _, source := range c.secrets.sources {
		delete(c.inventory.Unseen, pod.Object{Kind: pod.KindSecret, Name: synced.TargetOf(source.Secret)}.String())
	}
	// The lists are never nil, which JSON would show as null.
	report := &Report{Findings: []Finding{}, Unseen: slices.AppendSeq([]string{}, maps.Keys(c.inventory.Unseen))}
	slices.Sort(report.Unseen)
	for _, w := range c.workloads {
		found := slices.Concat(w.findings(), w.predictions(), w.mistakes(), w.nodeIdentity(), w.overQuota())
		report.Findings = append(report.Findings, found...)
		if cost, refreshes := w.cost(); refreshes {
			report.Costs = append(report.Costs, cost)
		}
	}
	report.Findings = slices.Concat(report.Findings, c.secrets.findings(), c.checkUnknownKinds(all),
		c.checkUntaken(), c.checkSentences(), c.checkEncoded())
	needs := c.needs()
	if o.Live != nil {
		report.Findings = append(report.Findings, c.live(ctx, o.Live, needs)...)
	}
	report.Grants = c.grants(needs)
	return report, nil
}

// MissingAnnotations returns the annotations that each object's Pods need to get all their secrets, in the order of its Templates.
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

// checkUnknownKinds reports the objects that have references outside any container.
func (c *checker) checkUnknownKinds(all []*objects.Object) (findings []Finding) {
	unknown := diag.Warningf(diag.KindUnknown, "it has a reference that check cannot follow to a container").
		WithFix("check its apiVersion, or give check the Pods that it makes")
	for _, o := range all {
		if !o.HasStrayReference() {
			continue
		}
		f := Finding{Namespace: cmp.Or(o.Namespace, c.Namespace), Object: o.String()}.with(unknown)
		if o.IsPipeline() {
			f.Fix = "if it is a parameter's value, " + pipeline.ParameterFix
		}
		findings = append(findings, f)
	}
	return findings
}

// checkUntaken reports the references in keys that no container takes.
func (c *checker) checkUntaken() (findings []Finding) {
	unused := diag.Errorf(diag.ReferenceUnused,
		"no container in these manifests takes this key; whoever reads it through the API gets the reference's text").
		WithFix("take it through secretKeyRef, configMapKeyRef, envFrom or a volume, or give the workload that does to this check too")
	for _, s := range c.inventory.Sources {
		if s.IsSynced {
			continue
		}
		secret, untaken, unused := c.secrets.of(s), s.Untaken(), unused
		if secret != nil && untaken != nil {
			unused.Fix += ". If it is read through the API, complete this source for keyferry sync, apply it, and delete " + s.String() +
				":\n" + sourceFor(s, secret)
		}
		for _, u := range untaken {
			f := keyFinding(s, u.From.Name)
			f.Line, f.Reference = u.At.Line, shown(u)
			findings = append(findings, f.with(unused))
		}
	}
	return findings
}

// checkSentences warns of each reference that is left as text, in case the words around it are a command and no sentence.
func (c *checker) checkSentences() (findings []Finding) {
	for _, s := range c.inventory.Sources {
		left := s.InSentences()
		for _, key := range slices.Sorted(maps.Keys(left)) {
			for _, secret := range left[key] {
				f := keyFinding(s, key)
				f.Reference = secret.String()
				d := diag.Warningf(diag.ReferenceInSentence, "it is in a sentence, so it stays as text")
				findings = append(findings, f.with(d.WithFix("if the app needs the secret there, write it as $(%s)", secret)))
			}
		}
	}
	return findings
}

func keyFinding(s *inventory.Source, key string) Finding {
	return Finding{Namespace: s.Namespace, Object: s.String(), Source: "key " + key}
}

// Package offline applies the webhook's mutation to manifests, for keyferry inject.
package offline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/analyze/pipeline"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
)

// Options say how to wrap the manifests, and what to return.
type Options struct {
	Injector *inject.Injector
	Cluster  analyze.Options
	// Annotate first adds the annotations that the references in the Secrets and ConfigMaps need.
	Annotate bool
	// Diff returns what would change, in place of the manifests.
	Diff bool
}

// A Result has no Output if it has Failed.
type Result struct {
	Output   []byte
	Problems []Problem
}

// A Problem is what the webhook would say of an object's Pods.
type Problem struct {
	Object *objects.Object
	diag.Diagnostic
}

// Failed reports whether the webhook would deny some Pod.
func (r *Result) Failed() bool {
	return slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Severity == diag.Error })
}

type injection struct {
	Options
	Result
	analysis   *analyze.Analysis
	annotating map[*objects.Object]pod.Patch // adds the annotations that each lacks
}

// Inject wraps the containers of every Pod and workload. It goes through every document before it fails, so one run names every fault.
// It replaces each of the documents with its result, to let go of the earlier one.
func Inject(ctx context.Context, documents []*objects.Document, o Options) (Result, error) {
	run := &injection{Options: o, annotating: map[*objects.Object]pod.Patch{}}
	if err := run.analyze(documents); err != nil {
		return Result{}, err
	}
	var diffs []byte
	var errs []error
	for i, d := range documents {
		var patched []*objects.Object
		for _, object := range d.Objects {
			after, err := run.object(ctx, object)
			patched, errs = append(patched, cmp.Or(after, object)), append(errs, err)
			if o.Diff && err == nil {
				diff, err := object.Diff(after)
				diffs, errs = append(diffs, diff...), append(errs, err)
			}
		}
		if !o.Diff {
			after, err := d.With(patched)
			documents[i], errs = after, append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil || run.Failed() {
		return run.Result, err
	}
	if run.Output = diffs; !o.Diff {
		run.Output = objects.Join(documents)
	}
	return run.Result, nil
}

// analyze reads only the Namespaces, for their labels, unless it has to annotate.
func (run *injection) analyze(documents []*objects.Document) (err error) {
	all := slices.DeleteFunc(objects.In(documents), func(o *objects.Object) bool { return !run.Annotate && !o.Is("Namespace") })
	if run.analysis, err = analyze.New(all, run.Cluster); err != nil {
		return err
	}
	for _, w := range run.analysis.Workloads {
		draft := w.Pod.Draft()
		for key, value := range w.MissingAnnotations() {
			if w.CanPatch() || key == contract.EnvAnnotation {
				draft.Annotate(key, value)
			}
		}
		patch, err := draft.Patch()
		if err != nil {
			return err
		}
		run.annotating[w.Object] = append(run.annotating[w.Object], w.Rebase(patch)...)
	}
	return nil
}

func (run *injection) object(ctx context.Context, o *objects.Object) (*objects.Object, error) {
	o, err := o.Patched(run.annotating[o])
	if err != nil {
		return nil, err
	}
	templates, err := o.Templates()
	if err != nil {
		return nil, err
	}
	if o.HasStrayReference() {
		run.report(o, diag.Warningf(diag.KindUnknown,
			"it has a reference that inject cannot follow to a container; its Pods are not wrapped for that"))
	}
	var patch pod.Patch
	for _, t := range templates {
		more, err := run.template(ctx, t)
		if err != nil {
			return nil, err
		}
		patch = append(patch, t.Rebase(more)...)
	}
	return o.Patched(patch)
}

func (run *injection) template(ctx context.Context, t *objects.Template) (pod.Patch, error) {
	request := run.request(t)
	analysis := inject.Analyze(request)
	advice := pipeline.Advise(t, analysis)
	if !t.CanPatch() {
		run.report(t.Object, advice.Revise(leftToWebhook(analysis))...)
		return nil, nil
	}
	if unsafe := pipeline.CheckWrappable(t, analysis); unsafe != nil {
		run.report(t.Object, unsafe...)
		return nil, nil
	}
	result, err := run.Injector.Mutate(ctx, request)
	run.report(t.Object, advice.Revise(result.Diagnostics)...)
	return result.Patch, err
}

// leftToWebhook returns what to say of a template that has no place for an init container.
func leftToWebhook(a *inject.Analysis) diag.List {
	problems := slices.DeleteFunc(a.Diagnostics, func(d diag.Diagnostic) bool { return d.Code != diag.ReferenceNotNamed })
	if slices.ContainsFunc(a.Containers, func(c *inject.Container) bool { return c.Decision == inject.Wrap }) {
		d := diag.Warningf(diag.KindUnknown, "it has no place for Keyferry's init container, so its containers are not wrapped")
		problems = append(problems, d.WithFix("register the webhook, which wraps the Pods that it makes"))
	}
	return problems
}

func (run *injection) report(o *objects.Object, problems ...diag.Diagnostic) {
	for _, d := range problems {
		run.Problems = append(run.Problems, Problem{o, d})
	}
}

func (run *injection) request(t *objects.Template) inject.Request {
	namespace := cmp.Or(t.Object.Namespace, run.Cluster.Namespace)
	isAuto := run.analysis.IsAuto(namespace)
	_, isBuiltIn := pod.TemplatePath(t.Object.Group, t.Object.Kind)
	return inject.Request{
		Pod: t.Pod, Namespace: namespace, Auto: isAuto, HasPolicies: isAuto && run.Cluster.HasPolicies,
		Offline: true, OfOperator: !isBuiltIn, Options: run.Cluster.Injection,
	}
}

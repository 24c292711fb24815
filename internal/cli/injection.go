package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/keyferry/keyferry/internal/analyze/pipeline"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
)

// An injection is one run of keyferry inject.
type injection struct {
	*input
	cmd      *cobra.Command
	injector *inject.Injector
	options  inject.Options
	labelled map[string]bool                         // the namespaces that the input labels keyferry/wrap=auto
	missing  map[*objects.Object][]map[string]string // the annotations that --annotate adds
	diff     bool
	faults   error // errFaults, once an error has been reported
}

// all returns what to print. It goes through every document before it fails, so that one run names every fault.
func (run *injection) all(documents []*objects.Document) ([]byte, error) {
	var diffs []byte
	var errs []error
	for i, d := range documents {
		var patched []*objects.Object
		for _, o := range d.Objects {
			after, err := run.object(o)
			patched, errs = append(patched, cmp.Or(after, o)), append(errs, err)
			if run.diff && err == nil {
				diff, err := o.Diff(after)
				diffs, errs = append(diffs, diff...), append(errs, err)
			}
		}
		if !run.diff {
			after, err := d.With(patched)
			documents[i], errs = after, append(errs, err)
		}
	}
	if err := cmp.Or(errors.Join(errs...), run.faults); err != nil || run.diff {
		return diffs, err
	}
	return objects.Join(documents), nil
}

func (run *injection) object(o *objects.Object) (*objects.Object, error) {
	templates, err := o.Templates()
	if err != nil {
		return nil, err
	}
	if o.HasStrayReference() {
		run.report(o, diag.Warningf(diag.KindUnknown,
			"it has a reference that inject cannot follow to a container; its Pods are not wrapped for that"))
	}
	var patch pod.Patch
	for i, t := range templates {
		var annotations map[string]string
		if run.missing != nil {
			annotations = run.missing[o][i]
		}
		more, err := run.template(t, annotations)
		if err != nil {
			return nil, err
		}
		patch = append(patch, t.Rebase(more)...)
	}
	return o.Patched(patch)
}

func (run *injection) template(t *objects.Template, annotations map[string]string) (pod.Patch, error) {
	p, draft := t.Pod, t.Pod.Draft()
	for key, value := range annotations {
		if t.CanPatch() || key == contract.EnvAnnotation {
			draft.Annotate(key, value)
			p = p.Annotated(map[string]string{key: value})
		}
	}
	annotating, annotateErr := draft.Patch()
	request := run.request(p, t.Object)
	analysis := inject.Analyze(request)
	advice := pipeline.Advise(t, p, analysis)
	if !t.CanPatch() {
		run.report(t.Object, advice.Revise(leftToWebhook(analysis))...)
		return annotating, annotateErr
	}
	if unsafe := pipeline.CheckWrappable(t, analysis); unsafe != nil {
		run.report(t.Object, unsafe...)
		return nil, nil
	}
	result, mutateErr := run.injector.Mutate(run.cmd.Context(), request)
	run.report(t.Object, advice.Revise(result.Diagnostics)...)
	return append(annotating, result.Patch...), errors.Join(annotateErr, mutateErr)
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
	for _, problem := range problems {
		line := diag.Printable(o.Errorf("%w", problem).Error())
		if problem.Severity == diag.Error {
			run.faults = errFaults
		} else {
			line = "warning: " + line
		}
		run.cmd.PrintErrln(line)
	}
}

func (run *injection) request(p *pod.Pod, o *objects.Object) inject.Request {
	namespace := cmp.Or(o.Namespace, run.namespace)
	_, isBuiltIn := pod.TemplatePath(o.Group, o.Kind)
	return inject.Request{
		Pod: p, Namespace: namespace, Auto: run.auto() || run.labelled[namespace],
		Offline: true, OfOperator: !isBuiltIn, Options: run.options,
	}
}

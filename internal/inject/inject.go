// Package inject decides how a Pod changes so that its references get resolved.
//
// It decides on each container from the Pod alone, asks registries for the commands that are missing, runs the rules, and makes
// the patch. Package wrap changes one container, and package delivery gets the runner into the Pod. Only the lookups do I/O.
package inject

import (
	"context"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
)

// An Injector answers for Pods. It is safe for concurrent use.
type Injector struct {
	// RunnerImage holds the runner, at contract.ImageRunner.
	RunnerImage string
	// Images is asked about containers that have no command.
	Images Images
}

// A Request is a Pod that is about to be created, updated, or given ephemeral containers.
type Request struct {
	Pod       *pod.Pod
	Old       *pod.Pod // the stored Pod, if there is one
	Namespace string
	Auto      bool // as if the Pod had keyferry/wrap: auto
	Selects   bool // the cluster's policies write contract.FoundAnnotation
	// FromStored says that Pod is the template of a ReplicaSet or a Job that a controller has made.
	FromStored bool
	// OfOperator says that Pod is the template in a custom resource.
	OfOperator bool
	// Replaced asks about the Pod that will replace a running one, and so is wrapped in the current format.
	Replaced bool
	// Offline says that the result is stored as a manifest, so other webhooks may add to the Pod without us seeing it.
	Offline bool
	Options Options

	runnerImage string // the Injector's
}

// A Result has either errors, which deny the Pod, or a patch, which may be empty.
type Result struct {
	Patch       pod.Patch
	Wrapped     []string // the containers that run under the runner once the patch is applied
	Diagnostics diag.List
}

// Mutate wraps the containers that need it. Its error is a failure of ours; the Pod's problems are diagnostics.
func (in *Injector) Mutate(ctx context.Context, req Request) (result Result, err error) {
	req.runnerImage = in.RunnerImage
	a := decide(req)
	a.reopenLookups()
	a.lookUp(ctx, in.Images, (*Container).NeedsLookup)
	result.Diagnostics = a.check(mutating)
	if len(result.Diagnostics.Errors()) > 0 {
		return result, nil
	}
	for _, c := range a.Containers {
		if c.HasRunner() {
			result.Wrapped = append(result.Wrapped, c.Name)
		}
	}
	draft := req.Pod.Draft()
	a.operation.apply(a, draft, in.RunnerImage)
	result.Patch, err = draft.Patch()
	return result, err
}

// Validate denies a Pod that ends admission with a reference that no runner will resolve.
// It leaves out the warnings that Mutate has given.
func (in *Injector) Validate(ctx context.Context, req Request) Result {
	a := decide(req)
	// The lookup only tells whether an image starts berglas, which resolves references itself.
	a.lookUp(ctx, in.Images, func(c *Container) bool { return c.needsLookup && c.Reason == HasReference })
	return Result{Diagnostics: a.check(validating)}
}

// Analyze says what Mutate would do, as far as that is known without asking a registry.
func Analyze(req Request) *Analysis {
	a := decide(req)
	a.Diagnostics = a.check(mutating)
	return a
}

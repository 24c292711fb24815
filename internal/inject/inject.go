// Package inject decides how a Pod changes so that its references get resolved.
//
// A request goes through three stages:
//
//   - Deciding (decide.go and choose.go) reads the settings, decides on each container, and asks registries for missing commands.
//     No other stage writes an Analysis, or does I/O.
//   - The rules (rules.go) take the final decisions, and return diagnostics.
//   - Applying (apply.go) edits a draft. Package wrap changes one container, and package delivery gets the runner into the Pod.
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

// A Result has either errors, which deny the Pod, or a patch, which may be empty.
type Result struct {
	Patch       pod.Patch
	Wrapped     []string // the containers that run under the runner once the patch is applied
	Diagnostics diag.List
}

// Mutate wraps the containers that need it. Its error is a failure of ours; the Pod's problems are diagnostics.
func (in *Injector) Mutate(ctx context.Context, req Request) (result Result, err error) {
	a := in.decide(ctx, req)
	result.Diagnostics = a.runRules(mutating)
	if len(result.Diagnostics.Errors()) > 0 {
		return result, nil
	}
	for _, c := range a.Containers {
		if c.HasRunner() {
			result.Wrapped = append(result.Wrapped, c.Name)
		}
	}
	draft := req.Pod.Draft()
	a.apply(draft, in.RunnerImage)
	result.Patch, err = draft.Patch()
	return result, err
}

// decide returns the final decisions, with the registries' answers.
func (in *Injector) decide(ctx context.Context, req Request) *Analysis {
	a := decideFromPod(req)
	a.reopenLookups()
	a.lookUp(ctx, in.Images, func(c *Container) bool { return c.needsLookup })
	a.settle()
	return a
}

// Validate denies a Pod that ends admission with a reference that no runner will resolve.
// It leaves out the warnings that Mutate has given.
func (in *Injector) Validate(ctx context.Context, req Request) Result {
	a := decideFromPod(req)
	// The lookup only tells whether an image starts berglas, which resolves references itself.
	a.lookUp(ctx, in.Images, func(c *Container) bool { return c.needsLookup && c.Reason == HasReference })
	a.dropHarmfulPrecautions() // the rest of settle matters only to wrapping
	return Result{Diagnostics: a.runRules(validating)}
}

// Analyze says what Mutate would do, as far as that is known without asking a registry.
func Analyze(req Request) *Analysis {
	a := decideFromPod(req)
	for _, c := range a.Containers {
		if c.WillLookUp() && req.LookupError != nil {
			if err := req.LookupError(c.Image); err != nil {
				c.lookup = &lookup{err: err}
			}
		}
	}
	a.useLookups()
	a.settle()
	a.Diagnostics = a.runRules(mutating)
	return a
}

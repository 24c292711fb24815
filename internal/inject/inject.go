// Package inject decides how a Pod changes so that its references get resolved.
// A Pod goes in; a patch, warnings or faults come out. Each rule has its own file.
package inject

import (
	"context"
	"slices"

	"github.com/keyferry/keyferry/internal/pod"
)

// An Injector wraps containers. It is safe for concurrent use.
type Injector struct {
	// RunnerImage holds the runner, at plan.ImageRunner.
	RunnerImage string
}

// A Request is a Pod that is about to be created.
type Request struct {
	Pod       *pod.Pod
	Namespace string
}

// A Result has either faults, which deny the Pod, or a patch, which may be empty.
type Result struct {
	Patch    pod.Patch
	Wrapped  []string // the containers that run under the runner once the patch is applied
	Warnings []string
	Faults   Faults
}

// A mutation is the work on one Pod. Rules change the draft and report into the result.
type mutation struct {
	Request
	Result
	draft *pod.Draft
}

// Mutate wraps the containers that need it. The error is for our own failures; the Pod's are faults.
func (in *Injector) Mutate(_ context.Context, req Request) (Result, error) {
	m := &mutation{Request: req, draft: req.Pod.Draft()}

	targets := m.selectTargets(m.draft.Containers())
	targets = slices.DeleteFunc(targets, (*target).runsBerglas)
	for _, t := range targets {
		m.wrap(t)
	}
	if len(targets) > 0 {
		m.refuseWindows(targets)
		m.install(in.RunnerImage, targets[0].Container)
	}

	if len(m.Faults) > 0 {
		return Result{Warnings: m.Warnings, Faults: m.Faults}, nil
	}
	var err error
	m.Patch, err = m.draft.Patch()
	return m.Result, err
}

// Package pipeline takes a plan to the app's files: fetch, render, stage and commit.
// A start and every refresh go through it, and it changes nothing unless all steps succeed.
package pipeline

import (
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/runner/mounts"
)

// A Recorder keeps what other processes in the container need to know.
type Recorder interface {
	AddDigests(resolve.Digests) error
	SaveStatus(text string)
}

// Discard is the Recorder of a process that is not a container's main one.
type Discard struct{}

// AddDigests does nothing.
func (Discard) AddDigests(resolve.Digests) error { return nil }

// SaveStatus does nothing.
func (Discard) SaveStatus(string) {}

// A Pipeline serves one app.
type Pipeline struct {
	Files    *mounts.Writer
	Recorder Recorder
	// Current is what was last committed.
	Current State

	startedWith resolve.Secrets
}

// A State is the result of one pass.
type State struct {
	Plan    *resolve.Plan
	Secrets resolve.Secrets
	Output  resolve.Output
}

// Prepare works out what the app is to get.
func Prepare(plan *resolve.Plan, fetch func([]resolve.Request) resolve.Secrets) (State, diag.List) {
	secrets := fetch(plan.Requests())
	out, problems := plan.Render(secrets)
	return State{plan, secrets, out}, problems
}

// Commit writes the files of the next state, unless earlier steps had problems.
// It tries to stage them even then, so that one message lists every problem.
func (p *Pipeline) Commit(next State, earlier diag.List) diag.List {
	if problems := p.write(next.Output, earlier); len(problems) > 0 {
		return problems
	}
	p.Current = next
	if p.startedWith == nil {
		p.startedWith = next.Secrets
	}
	return nil
}

// WritePlainFiles writes the files that need no secret. The runner may need one of them to fetch the others, such as a CA bundle.
func (p *Pipeline) WritePlainFiles(plan *resolve.Plan) diag.List {
	return p.write(resolve.Output{Trees: plan.PlainFiles()}, nil)
}

func (p *Pipeline) write(out resolve.Output, problems diag.List) diag.List {
	update, unwritten := p.Files.Stage(out)
	problems = append(problems, unwritten...)
	if err := p.Recorder.AddDigests(out.Digests()); err != nil {
		problems = append(problems, diag.From(err))
	}
	if len(problems) > 0 {
		update.Drop()
		return problems
	}
	return update.Commit()
}

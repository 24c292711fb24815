// Package pipeline takes a plan to the app's files: fetch, render, stage and commit.
// A start and every refresh go through it, and it changes nothing unless all steps succeed.
package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/runner/mounts"
	"github.com/keyferry/keyferry/internal/runner/report"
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

// SaveStatus records the version that the app has at each place, and a note. Its variables are as it started; its files are current.
func (p *Pipeline) SaveStatus(note string) {
	var rows []string
	for _, use := range p.Current.Plan.Uses() {
		version := VersionOf(p.Current.Secrets[use.Secret])
		if had, known := p.startedWith[use.Secret]; known && !use.InFile() && VersionOf(had) != version {
			version = VersionOf(had) + " (" + version + " after a restart)"
		}
		rows = append(rows, report.Place(use.At)+"\t"+use.Secret.String()+"\t"+version+"\n")
	}
	slices.Sort(rows)

	var b strings.Builder
	if len(rows) > 0 {
		table := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
		fmt.Fprint(table, "PLACE\tSECRET\tVERSION\n", strings.Join(slices.Compact(rows), ""))
		_ = table.Flush() // a Builder takes all
	}
	p.Recorder.SaveStatus(b.String() + note)
}

// VersionOf returns a result's version as the runner prints it.
func VersionOf(r resolve.Result) string { return diag.Printable(cmp.Or(r.Version, "none")) }

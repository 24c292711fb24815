// Package pipeline takes a plan to the app's files: fetch, render, stage and commit. A start and every refresh go through it.
package pipeline

import (
	"maps"
	"slices"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/runner/mounts"
	"github.com/keyferry/keyferry/internal/runner/rundir"
)

// A Pipeline serves one app.
type Pipeline struct {
	Files *mounts.Writer
	// Records keeps what other processes in the container need to know. It is empty unless this is the main one.
	Records rundir.Dir
	// Current has the last value of each secret that reached the app, and the Output of the last pass that had no problem.
	Current State
	// Peers is nil unless other containers follow one of the volumes.
	Peers *mounts.Peers

	startedWith resolve.Secrets
	fileRows    map[string][]string // of the status, by [resolve.Use.Target]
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

// WritePlainFiles writes the files that need no secret. The runner may need one of them to fetch the others, such as a CA bundle.
func (p *Pipeline) WritePlainFiles(plan *resolve.Plan) diag.List {
	update, problems := p.Files.Stage(resolve.Output{Trees: plan.PlainFiles()})
	return append(problems, update.Commit()...)
}

// Start writes the files of an app that is about to start: all of them, or with any problem none.
// It stages them even then, so that one message lists every problem.
func (p *Pipeline) Start(first State, earlier diag.List) diag.List {
	update, problems := p.Files.Stage(first.Output)
	problems = slices.Concat(earlier, problems, p.addDigests(first))
	if len(problems) > 0 {
		update.Drop()
		return problems
	}
	problems = update.Commit()
	p.Current, p.startedWith = first, first.Secrets
	p.noteFiles(first, update.Current)
	p.dropFiles()
	return problems
}

// Handover returns what Resume needs. args are those of exec.
func (p *Pipeline) Handover(args []string) rundir.Handover {
	return rundir.Handover{Args: args, Choices: p.Current.Plan.Choices(), FileRows: p.fileRows}
}

// Resume takes the place of Start, in a process that goes on from another.
func (p *Pipeline) Resume(in resolve.Input, h rundir.Handover) {
	p.Current = State{Plan: resolve.Resume(in, h.Choices), Secrets: resolve.Secrets{}}
	maps.Copy(p.Current.Secrets, p.Records.Kept().Secrets)
	p.startedWith, p.fileRows = p.Current.Secrets, h.FileRows
}

// Refresh writes a running app's files, except the mounts and the destinations that hold a failing secret.
// It reports whether any file has changed.
func (p *Pipeline) Refresh(next State, earlier diag.List) (changed bool, problems diag.List) {
	if problems := p.addDigests(next); problems != nil {
		p.Pass()
		return false, append(earlier, problems...)
	}
	update, problems := p.commitWithPeers(next.Output)
	problems = slices.Concat(earlier, problems)
	if len(problems) == 0 {
		p.Current, p.fileRows = next, nil
	} else {
		p.Current.Plan, p.Current.Secrets = next.Plan, maps.Clone(p.Current.Secrets)
		for _, use := range next.Plan.Uses() {
			if use.Problem == nil && !update.Failing[use.Secret] && (!use.InFile() || update.Current[use.Target]) {
				p.Current.Secrets[use.Secret] = next.Secrets[use.Secret]
			}
		}
	}
	p.noteFiles(next, update.Current)
	p.dropFiles()
	return update.Changed, problems
}

// dropFiles frees the text of the files once they are written, so that an edit does not hold two versions of each.
func (p *Pipeline) dropFiles() {
	p.Current.Plan, p.Current.Output.Trees = p.Current.Plan.WithoutFiles(), nil
}

func (p *Pipeline) commitWithPeers(out resolve.Output) (*mounts.Update, diag.List) {
	// If a peer is late with a volume, our reloader has signalled too early, and must be told again.
	changing, _ := p.Peers.Waiting()
	for _, tree := range out.Trees {
		if tree.Version != "" && slices.Contains(changing, tree.Version) {
			p.Files.Forget(tree)
		}
	}
	p.Files.Quiet = p.Peers != nil
	update, problems := p.Files.Stage(out)
	p.Peers.Together(update.Volumes(), func() { problems = append(problems, update.Commit()...) })
	update.Announce()
	return update, problems
}

// Pass takes the place of a Refresh that changes nothing, so that no peer waits for it.
func (p *Pipeline) Pass() { p.Peers.Together(nil, func() {}) }

func (p *Pipeline) addDigests(s State) diag.List {
	if p.Records == "" {
		return nil
	}
	if err := p.Records.AddDigests(s.Output.Digests()); err != nil {
		return diag.List{diag.From(err)}
	}
	return nil
}

// Record saves the status, with a note, and the values for the next start. It leaves out those that the store has since refused.
func (p *Pipeline) Record(note string, revoked map[reference.Secret]bool) {
	secrets := maps.Clone(p.Current.Secrets)
	maps.DeleteFunc(secrets, func(secret reference.Secret, _ resolve.Result) bool { return revoked[secret] })
	p.Records.Keep(rundir.Kept{Secrets: secrets})
	p.Records.SaveStatus(p.status() + note)
}

// KeptFor returns why the state has a value from before the container's restart, or nil if it has none.
func (s State) KeptFor() error {
	for _, request := range s.Plan.Requests() {
		if why := s.Secrets[request.Secret].KeptFor; why != nil {
			return why
		}
	}
	return nil
}

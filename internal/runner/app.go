package runner

import (
	"maps"
	"slices"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/runner/mounts"
	"github.com/keyferry/keyferry/internal/runner/probe"
	"github.com/keyferry/keyferry/internal/runner/rundir"
)

// An app is what the runner has given to one command: its secrets and its files. A start and every refresh go through it.
type app struct {
	files  *mounts.Writer
	copies int // how many mounts it sees as copies
	// records keeps what other processes in the container need to know. It is empty unless the app is the container's main process.
	records rundir.Dir
	// process is the app's ID, if it has a follower.
	process int
	// peers is nil unless other containers follow one of the volumes.
	peers *mounts.Peers
	// current has the last value of each secret that reached the app, and the Output of the last rendering that had no problem.
	current     state
	startedWith resolve.Secrets
	fileRows    map[string][]string // the status's rows, by [resolve.Use.Target]
}

func (c *call) newApp(records rundir.Dir) *app {
	files := mounts.NewWriter(string(c.dir), records.Ledger())
	files.HasOpenSSH = len(c.flags.Copies) > 0 && hasOpenSSH(c.env.Get("PATH"))
	return &app{files: files, copies: len(c.flags.Copies), records: records}
}

// hasOpenSSH looks for the client, and for the program that comes with the server too.
func hasOpenSSH(path string) bool {
	return slices.ContainsFunc([]string{"ssh", "ssh-keygen"}, func(name string) bool {
		_, found := probe.LookPath(name, []string{"PATH=/usr/bin:" + path})
		return found
	})
}

// A state is a plan, its secrets, and what they render to.
type state struct {
	plan    *resolve.Plan
	secrets resolve.Secrets
	output  resolve.Output
}

// writePlainFiles writes the files that need no secret. The runner may need one of them to fetch the others, such as a CA bundle.
func (a *app) writePlainFiles(plan *resolve.Plan) diag.List {
	update, problems := a.files.Stage(resolve.Output{Trees: plan.PlainFiles()})
	return append(problems, update.Commit()...)
}

// start writes the files of an app that is about to start: all of them, or with any problem none.
// It stages them even then, so that one message lists every problem.
func (a *app) start(first state, earlier diag.List) diag.List {
	update, problems := a.files.Stage(first.output)
	problems = slices.Concat(earlier, problems, a.addDigests(first))
	if len(problems) > 0 {
		update.Drop()
		return problems
	}
	problems = update.Commit()
	a.current, a.startedWith = first, first.secrets
	a.noteFiles(first, update.Current)
	a.dropFiles()
	return problems
}

// handover returns what a follower needs to resume. args are the runner's arguments after "exec".
func (a *app) handover(args []string) rundir.Handover {
	return rundir.Handover{Args: args, Process: a.process, Choices: a.current.plan.Choices(), FileRows: a.fileRows}
}

// resume takes the place of start in a follower, which goes on from the main process or from the follower before it.
func (a *app) resume(in resolve.Input, h rundir.Handover) {
	a.current = state{plan: resolve.Resume(in, h.Choices), secrets: resolve.Secrets{}}
	maps.Copy(a.current.secrets, a.records.Kept().Secrets)
	a.startedWith, a.process, a.fileRows = a.current.secrets, h.Process, h.FileRows
}

// update writes a running app's files, except the mounts and the destinations that hold a failing secret.
// It reports whether any file has changed.
func (a *app) update(next state, earlier diag.List) (changed bool, problems diag.List) {
	if problems := a.addDigests(next); problems != nil {
		a.skipRound()
		return false, append(earlier, problems...)
	}
	update, problems := a.commitWithPeers(next.output)
	problems = slices.Concat(earlier, problems)
	if len(problems) == 0 {
		a.current, a.fileRows = next, nil
	} else {
		a.current.plan, a.current.secrets = next.plan, maps.Clone(a.current.secrets)
		for _, use := range next.plan.Uses() {
			if use.Problem == nil && !update.Failing[use.Secret] && (!use.InFile() || update.Current[use.Target]) {
				a.current.secrets[use.Secret] = next.secrets[use.Secret]
			}
		}
	}
	a.noteFiles(next, update.Current)
	a.dropFiles()
	return update.Changed, problems
}

// dropFiles frees the text of the files once they are written, so that an edit does not hold two versions of each.
func (a *app) dropFiles() {
	a.current.plan, a.current.output.Trees = a.current.plan.WithoutFiles(), nil
}

func (a *app) commitWithPeers(out resolve.Output) (*mounts.Update, diag.List) {
	// If a peer changes a volume after we have, a reloader in this container has signalled too early. Writing it again repeats the event.
	changing, _ := a.peers.Waiting()
	for _, tree := range out.Trees {
		if tree.Version != "" && slices.Contains(changing, tree.Version) {
			a.files.Forget(tree)
		}
	}
	a.files.Quiet = a.peers != nil
	update, problems := a.files.Stage(out)
	a.peers.Together(update.Volumes(), func() { problems = append(problems, update.Commit()...) })
	update.Announce()
	return update, problems
}

// skipRound takes the place of an update that changes nothing, so that no peer waits for this container.
func (a *app) skipRound() { a.peers.Together(nil, func() {}) }

func (a *app) addDigests(s state) diag.List {
	if a.records == "" {
		return nil
	}
	if err := a.records.AddDigests(s.output.Digests()); err != nil {
		return diag.List{diag.From(err)}
	}
	return nil
}

// record saves the status with a note after it, and keeps the values for the next start, except the revoked ones.
func (a *app) record(note string, revoked map[reference.Secret]bool) {
	secrets := maps.Clone(a.current.secrets)
	maps.DeleteFunc(secrets, func(secret reference.Secret, _ resolve.Result) bool { return revoked[secret] })
	kept := rundir.Kept{Secrets: secrets, Copies: map[int]bool{}}
	for n := range a.copies {
		kept.Copies[n] = true
	}
	if len(secrets) < len(a.current.secrets) { // a copy may hold the revoked one
		kept.Copies = nil
	}
	a.records.Keep(kept)
	a.records.SaveStatus(a.status() + note)
}

// keptFor returns why the state has a value from before the container's restart, or nil if it has none.
func (s state) keptFor() error {
	for _, request := range s.plan.Requests() {
		if why := s.secrets[request.Secret].KeptFor; why != nil {
			return why
		}
	}
	return nil
}

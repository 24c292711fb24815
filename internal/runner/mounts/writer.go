// Package mounts writes the files that the app reads: the copies of its mounts, and the secrets' destinations.
//
// Each file is staged where the app cannot see it. It is swapped in only once every file with the same secrets has been staged.
package mounts

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
)

// A Writer remembers what it has written, and writes only what differs from that.
type Writer struct {
	// AppStarted says that the app may be using the files that an update replaces.
	AppStarted bool
	// Quiet makes Commit change a volume without the event that reloaders watch for. [Update.Announce] then causes the event.
	Quiet bool
	// HasOpenSSH says that the container has OpenSSH, which refuses some modes of a key.
	HasOpenSSH bool

	runDir  string
	ledger  *ledger
	written map[string]digest // of each copy, each file of a subPath and each destination, by its path
	unswept []string          // the volumes that may hold old directories
}

type digest [sha256.Size]byte

func digestOf(files ...resolve.File) digest {
	hash := sha256.New()
	for _, f := range files {
		uid, gid := ownerOf(f)
		fmt.Fprintf(hash, "%q %d %d:%d %x ", f.Name, f.Mode, uid, gid, f.Digest())
	}
	return digest(hash.Sum(nil))
}

// NewWriter returns a Writer whose copies are in runDir. In the file ledger, unless that is empty, it lists the destinations.
func NewWriter(runDir, ledger string) *Writer {
	return &Writer{runDir: runDir, ledger: openLedger(ledger), written: map[string]digest{}}
}

// Written returns what Resume needs.
func (w *Writer) Written() map[string][]byte {
	written := map[string][]byte{}
	for path, digest := range w.written {
		written[path] = digest[:]
	}
	return written
}

// Resume goes on from another process's Writer, which may have been killed. Whatever written leaves out is written again.
func (w *Writer) Resume(written map[string][]byte) {
	for path, sum := range written {
		if len(sum) == sha256.Size {
			w.written[path] = digest(sum)
		}
	}
	entries, _ := os.ReadDir(w.runDir) // a leftover only takes memory
	for _, entry := range entries {
		switch path := filepath.Join(w.runDir, entry.Name()); {
		case strings.HasPrefix(entry.Name(), stagedVolumePrefix):
			_ = os.RemoveAll(path)
		case strings.HasPrefix(entry.Name(), contract.CopyPrefix):
			w.unswept = append(w.unswept, path)
		}
	}
}

// Forget makes the next update write a copy even if it has not changed.
func (w *Writer) Forget(tree resolve.Tree) { delete(w.written, w.pathOf(tree)) }

func (w *Writer) pathOf(tree resolve.Tree) string {
	return filepath.Join(w.runDir, contract.CopyName(tree.Index))
}

// A change is what a copy or a destination is to become.
type change struct {
	target  string // as the app sees it
	path    string
	version string // the kubelet's, for a whole volume
	secrets []reference.Secret
	digest  digest
	stage   func(*Update) (swap func() error, err error)
	explain func(cause error) diag.Diagnostic

	swap   func() error
	staged []string // what to remove if it is dropped
}

// An Update is a set of changes that the app does not see yet.
type Update struct {
	*Writer
	// Failing has the output's failing secrets, and those in what could not be staged. Nothing that holds one is changed.
	Failing map[reference.Secret]bool
	// Current has the targets that now match the output. Changed says whether Commit has changed any of them.
	Current map[string]bool
	Changed bool

	changes     []change
	staged      []string // by the change that is being staged
	unannounced []func() error
}

// Changes reports whether Stage would find anything to write.
func (w *Writer) Changes(out resolve.Output) bool {
	return slices.ContainsFunc(w.changesOf(out), func(c change) bool { return w.written[c.path] != c.digest })
}

func (w *Writer) changesOf(out resolve.Output) (changes []change) {
	for _, tree := range out.Trees {
		changes = append(changes, copyChange(w.pathOf(tree), tree))
	}
	for _, d := range out.Destinations {
		changes = append(changes, destinationChange(d))
	}
	return changes
}

// Stage writes the output's files out of the app's sight. The caller must commit or drop the update.
func (w *Writer) Stage(out resolve.Output) (u *Update, problems diag.List) {
	u = &Update{Writer: w, Failing: map[reference.Secret]bool{}, Current: map[string]bool{}}
	maps.Copy(u.Failing, out.Failing)
	for _, c := range w.changesOf(out) {
		if w.written[c.path] == c.digest {
			u.Current[c.target] = true
			continue
		}
		var err error
		c.swap, err = c.stage(u)
		c.staged, u.staged = u.staged, nil
		if err == nil {
			u.changes = append(u.changes, c)
			continue
		}
		removeAll(c.staged)
		problems = append(problems, c.explain(Cause(err)))
		for _, secret := range c.secrets {
			u.Failing[secret] = true
		}
	}
	return u, problems
}

// Drop removes what was staged.
func (u *Update) Drop() {
	for _, c := range u.changes {
		removeAll(c.staged)
	}
}

func (u *Update) isHeldBack(c change) bool {
	return slices.ContainsFunc(c.secrets, func(s reference.Secret) bool { return u.Failing[s] })
}

// Volumes returns the kubelet's version of each whole volume that Commit will change.
func (u *Update) Volumes() (versions []string) {
	for _, c := range u.changes {
		if c.version != "" && !u.isHeldBack(c) {
			versions = append(versions, c.version)
		}
	}
	return versions
}

// Commit shows the app what was staged, and drops what holds a failing secret.
func (u *Update) Commit() (problems diag.List) {
	for _, c := range u.changes {
		if u.isHeldBack(c) {
			removeAll(c.staged)
			continue
		}
		if err := c.swap(); err != nil {
			u.written[c.path] = digest{} // its content is unknown, so the next update writes it, whatever the secrets are then
			problems = append(problems, c.explain(Cause(err)))
			continue
		}
		u.written[c.path], u.Current[c.target], u.Changed = c.digest, true, true
	}
	return problems
}

// Announce follows a quiet Commit. The app has the new files whether it succeeds or not.
func (u *Update) Announce() {
	for _, announce := range u.unannounced {
		_ = announce()
	}
}

// Sweep removes the directories that earlier updates replaced. A reader may be halfway down such a path,
// so Commit leaves them, and Sweep first waits if there are any.
func (w *Writer) Sweep(delay time.Duration) {
	if len(w.unswept) > 0 {
		time.Sleep(delay)
	}
	for _, volume := range w.unswept {
		sweepVolume(volume)
	}
	w.unswept = nil
}

func removeAll(paths []string) {
	for _, path := range paths {
		_ = os.RemoveAll(path) // a leftover only takes memory
	}
}

func copyChange(target string, tree resolve.Tree) change {
	return change{
		target: tree.Path, path: target, version: tree.Version, secrets: tree.Secrets, digest: digestOf(tree.Files...),
		stage: func(u *Update) (func() error, error) { return u.stageCopy(target, tree) },
		explain: func(cause error) diag.Diagnostic {
			return diag.Errorf(diag.WriteFailed, "cannot write its copy: %v", cause).
				WithFix("check that the container has memory for it, and runs as the same user as its %s* init container",
					contract.PreparerPrefix).At(diag.Location{File: tree.Path})
		},
	}
}

func (u *Update) stageFile(path string, f resolve.File) (temporary string, err error) {
	temporary, err = stageFile(path, u.ledger.Prefix, f.Mode, func(file *os.File) error {
		_, err := f.WriteTo(file)
		return err
	})
	if err == nil {
		u.staged = append(u.staged, temporary)
	}
	return temporary, err
}

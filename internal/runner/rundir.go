package runner

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/runner/snapshot"
)

// A runDir is a container's own directory in memory, or empty if it has none. It holds tempfiles, copies and the snapshot.
type runDir string

// findRunDir finds none outside a Pod, in an ephemeral container, and for a runner that is installed elsewhere.
func findRunDir() runDir {
	dir := snapshot.Dir(besideSelf(contract.RunnerName)) // behind the shim, our own name is longer
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return ""
	}
	return runDir(dir)
}

// source returns where the source of copy n is mounted.
func (d runDir) source(n int) string {
	return strings.TrimSuffix(string(d), contract.RunDir) + contract.SourcePath(n)
}

// clear removes what the container's last start left. Errors are ignored, since leftovers are overwritten or do no harm.
func (d runDir) clear() {
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		if path := filepath.Join(string(d), entry.Name()); strings.HasPrefix(entry.Name(), contract.CopyPrefix) {
			clearCopy(path)
		} else {
			_ = os.RemoveAll(path)
		}
	}
}

// save writes the snapshot, and the list for a nested runner.
func (d runDir) save(before *environment, out output) diag.List {
	after := out.env
	state := func(env *environment, name string) string {
		if value, ok := env.get(name); ok {
			return "=" + value
		}
		return ""
	}
	var s snapshot.Snapshot
	for name := range before.all() {
		// An unchanged variable is kept too if a later runner would misread it: its file may now hold a secret, or its $(…) was escaped.
		if old, now := state(before, name), state(after, name); old != now || strings.HasSuffix(name, contract.FileSuffix) || reference.HasInline(now) {
			s = append(s, snapshot.Change{Name: name, Before: old, After: now})
		}
	}
	for name := range after.all() {
		if state(before, name) == "" {
			s = append(s, snapshot.Change{Name: name, After: state(after, name)})
		}
	}
	var err error
	if list := out.resolved(); list != "" {
		err = writeFile(string(d)+resolvedFile, []byte(list), 0o600)
	}
	if err = cmp.Or(err, writeFile(snapshot.Path(string(d)), s.Encode(), 0o600)); err != nil {
		return diag.List{diag.Errorf(diag.WriteFailed, "cannot keep the values for probes in %s: %v", d, cause(err)).
			WithFix("the container's user must be able to write there")}
	}
	return nil
}

// await loads the snapshot once the main process has written it.
func (d runDir) await(timeout time.Duration) (snapshot.Snapshot, bool) {
	for deadline := time.Now().Add(timeout); ; time.Sleep(20 * time.Millisecond) {
		if s, ok := snapshot.Load(string(d)); ok || !time.Now().Before(deadline) {
			return s, ok
		}
	}
}

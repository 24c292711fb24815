package mounts

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
)

func destinationChange(d resolve.Destination) change {
	c := change{
		target: d.Path, path: d.Path, secrets: []reference.Secret{d.Secret},
		stage: func(u *Update) (func() error, error) { return u.stageDestination(d) },
		explain: func(cause error) diag.Diagnostic {
			if d.Temporary {
				return diag.Errorf(diag.WriteFailed, "cannot write a tempfile: %v", cause).
					WithFix("set TMPDIR to a writable directory").At(d.At)
			}
			return diag.Errorf(diag.WriteFailed, "cannot write %q: %v", d.Path, cause).
				WithFix("mount an emptyDir on its directory, or use destination=tempfile").At(d.At)
		},
	}
	if c.digest = d.Digest(); d.Absent {
		c.digest = digest{1} // no content has this one
	}
	return c
}

// stageDestination keeps the owner and the mode of a running app's file.
// An entrypoint may have handed the file to the user that the app runs as.
func (u *Update) stageDestination(d resolve.Destination) (swap func() error, err error) {
	path, err := filepath.Abs(d.Path)
	if err != nil || d.Absent {
		return func() error { return u.ledger.remove(path) }, err
	}
	old, err := os.Lstat(d.Path)
	if err == nil && old.IsDir() {
		return nil, syscall.EISDIR
	}
	keep := u.AppStarted && err == nil && old.Mode().IsRegular()
	if keep {
		d.Mode = old.Mode()
	}
	if err := u.ledger.note(path, d.Content); err != nil {
		return nil, err
	}
	temporary, err := u.stageFile(d.Path, d.File)
	if err == nil && keep {
		owner := old.Sys().(*syscall.Stat_t)
		err = os.Chown(temporary, int(owner.Uid), int(owner.Gid))
	} else if err == nil && d.Original != nil {
		err = u.setAttributes(temporary, d.Path, d.File)
	}
	return func() error { return renameStaged(temporary, d.Path) }, err
}

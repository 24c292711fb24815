package mounts

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/keyferry/keyferry/internal/resolve"
)

// stageCopy lays a copy out as the kubelet laid out its original.
func (u *Update) stageCopy(target string, tree resolve.Tree) (swap func() error, err error) {
	switch {
	case tree.Version != "":
		return u.stageVolume(target, tree)
	case len(tree.Files) == 1 && !tree.Files[0].Mode.IsDir():
		return u.stageInPlace(target, tree)
	default:
		return u.stageSubPath(target, tree)
	}
}

// stageSubPath writes each file that differs beside its place. A subPath has no link to swap, so they are renamed one by one.
func (u *Update) stageSubPath(target string, tree resolve.Tree) (swap func() error, err error) {
	staged := map[string]resolve.File{} // by temporary name
	wanted := map[string]bool{}
	for _, f := range tree.Files {
		path := filepath.Join(target, f.Name)
		wanted[path] = true
		if f.Mode.IsDir() {
			err = u.makeDir(path, tree, f)
		} else if u.written[path] != digestOf(f) {
			var temporary string
			if temporary, err = u.stageFile(path, f); err == nil {
				staged[temporary], err = f, u.setAttributes(temporary, tree.PathOf(f), f)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return func() (err error) {
		for temporary, f := range staged {
			path := filepath.Join(target, f.Name)
			// A file is busy if it is a mount point, and the mount then hides it from the app.
			if failed := renameStaged(temporary, path); failed == nil {
				u.written[path] = digestOf(f)
			} else if !errors.Is(failed, syscall.EBUSY) {
				err = errors.Join(err, failed)
			}
		}
		return errors.Join(err, u.removeOthers(target, wanted))
	}, nil
}

// removeOthers removes the files of a subPath that are not wanted, such as that of an optional secret which is gone.
func (u *Update) removeOthers(target string, wanted map[string]bool) error {
	return filepath.WalkDir(target, func(path string, e fs.DirEntry, err error) error {
		if err != nil || !e.Type().IsRegular() || wanted[path] || path == target {
			return nil //nolint:nilerr // what we may not list, we have not written
		}
		delete(u.written, path)
		if err := os.Remove(path); !errors.Is(err, syscall.EBUSY) { //nolint:gosec // our own directory
			return err
		}
		return nil
	})
}

func (u *Update) makeDir(path string, tree resolve.Tree, f resolve.File) error {
	if isDir(path) {
		_ = u.setAttributes(path, tree.PathOf(f), f) // if the kubelet has made it, only root can
		return nil
	}
	return errors.Join(os.Mkdir(path, 0o700), u.setAttributes(path, tree.PathOf(f), f))
}

// stageInPlace reserves the space for a single file, whose mount follows its inode. The swap then cannot be cut short by a full volume.
func (u *Update) stageInPlace(path string, tree resolve.Tree) (swap func() error, err error) {
	f := tree.Files[0]
	withOpen := func(use func(*os.File) error) error {
		makeWritable(path, f.Mode)
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600) //nolint:gosec // our own copy
		if err != nil {
			return err
		}
		return errors.Join(use(file), file.Close(), u.setAttributes(path, tree.PathOf(f), f))
	}
	swap = func() error {
		return withOpen(func(file *os.File) error {
			old, _ := io.ReadAll(file)
			if err := overwrite(file, f); err != nil {
				return errors.Join(err, overwrite(file, bytes.NewReader(old)))
			}
			return nil
		})
	}
	return swap, withOpen(func(file *os.File) error { return reserve(file, f.Size()) })
}

// overwrite never leaves the file empty on the way.
func overwrite(file *os.File, content io.WriterTo) error {
	size, err := content.WriteTo(io.NewOffsetWriter(file, 0))
	if err != nil {
		return err
	}
	return file.Truncate(size)
}

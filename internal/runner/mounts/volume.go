package mounts

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/keyferry/keyferry/internal/resolve"
)

// stagedVolumePrefix starts the name of a volume's next version while that is in the run directory, where no reloader watches.
const stagedVolumePrefix = "staged"

// stageVolume fills a new directory. The swap renames a link to that over resolve.DataLink, which is what reloaders watch for.
func (u *Update) stageVolume(target string, tree resolve.Tree) (swap func() error, err error) {
	if !u.AppStarted {
		Empty(target) // nobody reads the old version, and both would count toward the container's memory limit
	}
	dir, err := os.MkdirTemp(u.runDir, stagedVolumePrefix+time.Now().UTC().Format("..2006_01_02_15_04_05."))
	if err != nil {
		return nil, err
	}
	u.staged = append(u.staged, dir)
	for _, f := range tree.Files {
		path := filepath.Join(dir, f.Name)
		if err := errors.Join(create(path, f), u.setAttributes(path, tree.PathOf(f), f)); err != nil {
			return nil, err
		}
	}
	version := strings.TrimPrefix(filepath.Base(dir), stagedVolumePrefix)
	return func() error {
		u.unswept = append(u.unswept, target)
		if err := os.Rename(dir, filepath.Join(target, version)); err != nil {
			return errors.Join(err, os.RemoveAll(dir))
		}
		if u.Quiet && redirect(target, version) == nil {
			u.unannounced = append(u.unannounced, func() error { return setDataLink(target, version) })
		} else if err := setDataLink(target, version); err != nil {
			return err
		}
		return relink(target, tree.Files)
	}, nil
}

func create(path string, f resolve.File) error {
	if f.Mode.IsDir() {
		return os.MkdirAll(path, 0o700)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) //nolint:gosec // our own directory
	if err != nil {
		return err
	}
	_, err = f.WriteTo(file)
	return errors.Join(err, file.Close())
}

func setDataLink(target, version string) error {
	link := filepath.Join(target, resolve.DataLink)
	_ = os.Remove(link + "_tmp")
	return errors.Join(os.Symlink(version, link+"_tmp"), os.Rename(link+"_tmp", link))
}

// redirect shows a new version and leaves resolve.DataLink alone: the old version's name becomes a link to the new one.
func redirect(target, version string) error {
	old, err := os.Readlink(filepath.Join(target, resolve.DataLink))
	if err != nil {
		return err
	}
	spare := filepath.Join(target, version+"_old")
	if err := os.Symlink(version, spare); err != nil {
		return err
	}
	return exchange(spare, filepath.Join(target, old))
}

// relink gives the top of a volume a link for each file or directory there, and no other.
func relink(target string, files []resolve.File) error {
	existing, err := os.ReadDir(target)
	visible := map[string]bool{}
	for _, f := range files {
		if f.Name == "." || filepath.Dir(f.Name) != "." {
			continue
		}
		visible[f.Name] = true
		// The name exists if it has its link already, or if a mount point hides it.
		if failed := os.Symlink(filepath.Join(resolve.DataLink, f.Name), filepath.Join(target, f.Name)); !errors.Is(failed, fs.ErrExist) {
			err = errors.Join(err, failed)
		}
	}
	for _, entry := range existing {
		path := filepath.Join(target, entry.Name())
		to, _ := os.Readlink(path)
		if !visible[entry.Name()] && to == filepath.Join(resolve.DataLink, entry.Name()) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// sweepVolume removes the versions that resolve.DataLink does not lead through. No key's name starts as a version's does.
func sweepVolume(target string) {
	current, err := os.Readlink(filepath.Join(target, resolve.DataLink))
	if err != nil {
		return // it is a subPath
	}
	redirected, _ := os.Readlink(filepath.Join(target, current))
	entries, _ := os.ReadDir(target)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "..") && name != resolve.DataLink && name != current && name != redirected {
			_ = os.RemoveAll(filepath.Join(target, name)) // a leftover only takes memory
		}
	}
}

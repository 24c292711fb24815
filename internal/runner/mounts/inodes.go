package mounts

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
)

// A copy and the mount points inside it are bind-mounted, and a bind mount follows the inode. So they are made before
// the container starts, and never removed: a directory would stay empty permanently, and a file would keep its old content.

// CreatePlaceholders makes the empty files that the kubelet will mount. It runs in the preparer, as the app's user.
// original returns where the original of a copy is mounted.
func CreatePlaceholders(runDir string, names []string, original func(n int) string) error {
	for _, name := range names {
		number, isCopy := strings.CutPrefix(name, contract.CopyPrefix)
		if !isCopy || !filepath.IsLocal(name) {
			return errors.New("an argument is not the name of a copy")
		}
		if n, err := strconv.Atoi(number); err == nil && isDir(original(n)) {
			continue // the key is missing, and the kubelet mounts an empty directory
		}
		path := filepath.Join(runDir, name)
		if _, err := os.Lstat(path); err == nil {
			continue // the Pod's init containers are running again
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil { //nolint:gosec // as in the kubelet's volumes
			return err
		}
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// Empty removes what the container's last start wrote to a copy, and keeps every inode that may be mounted.
func Empty(root string) {
	_ = filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fs.SkipDir
		case e.Type().IsRegular():
			makeWritable(path, 0o600)
			_ = os.Truncate(path, 0)
		case e.IsDir() && filepath.Dir(path) == root && strings.HasPrefix(e.Name(), ".."):
			_ = os.RemoveAll(path) //nolint:gosec // a version of the volume; the app has not started
			return fs.SkipDir
		case !e.IsDir():
			_ = os.Remove(path) //nolint:gosec // a link in our own directory
		}
		return nil
	})
}

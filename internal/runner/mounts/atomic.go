package mounts

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// temporaryPrefix starts the name of every temporary file.
const temporaryPrefix = ".keyferry-"

// ReplaceFile renames a new file over the one at path, so that no reader sees a part of it.
func ReplaceFile(path string, mode fs.FileMode, fill func(*os.File) error) error {
	temporary, err := stageFile(path, temporaryPrefix, mode, fill)
	if err != nil {
		return err
	}
	return renameStaged(temporary, path)
}

// Text fills a file with text.
func Text(text string) func(*os.File) error {
	return func(f *os.File) error {
		_, err := f.WriteString(text)
		return err
	}
}

// stageFile writes a file under a temporary name with this prefix in path's directory, and returns that name.
func stageFile(path, prefix string, mode fs.FileMode, fill func(*os.File) error) (temporary string, err error) {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil { //nolint:gosec // the file's own mode guards it
		return "", err
	}
	f, err := os.CreateTemp(dir, prefix+"*")
	if err != nil {
		return "", err
	}
	if err := cmp.Or(fill(f), f.Chmod(mode), f.Close()); err != nil {
		_ = os.Remove(f.Name())
		return "", err
	}
	return f.Name(), nil
}

// renameStaged puts a staged file in place. If that fails, it removes the staged file.
func renameStaged(temporary, path string) error {
	err := os.Rename(temporary, path)
	if err != nil {
		_ = os.Remove(temporary)
	}
	return err
}

// Cause drops the file's name from an error, since that may be a temporary one.
func Cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	if failed, ok := errors.AsType[*os.LinkError](err); ok {
		return failed.Err
	}
	return err
}

package stores

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/store"
)

// maxBytes is the most that any store holds.
const maxBytes = 16 << 20

// A directory holds every secret in a file, for laptops, kind and CI.
type directory string

// newDirectory returns the store for DIR/PROJECT/NAME, or DIR/BUCKET/OBJECT. It has no versions or locations.
func newDirectory(dir string) (store.Store, error) {
	// Otherwise a mistyped path would pass for optional secrets that are missing.
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, diag.Errorf(diag.SettingInvalid, "it names no directory").
			WithFix("create it, or unset the variable to use Google").At(diag.Location{Variable: contract.SecretsDirVariable})
	}
	return directory(dir), nil
}

func (d directory) Read(_ context.Context, s reference.Secret) (store.Value, error) {
	if !filepath.IsLocal(s.Name) {
		return store.Value{}, diag.Errorf(diag.SecretUnreadable, "its name leads out of %s", contract.SecretsDirVariable)
	}
	file := filepath.Join(string(d), cmp.Or(s.Project, s.Bucket), s.Name)
	info, err := os.Stat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return store.Value{}, diag.Errorf(diag.SecretNotFound, "there is no file %q", file).
			WithFix("create it, or unset %s to use Google", contract.SecretsDirVariable)
	case err == nil && (!info.Mode().IsRegular() || info.Size() > maxBytes):
		return store.Value{}, diag.Errorf(diag.SecretUnreadable, "%q is not a file of up to %d MiB", file, maxBytes>>20)
	}
	data, err := os.ReadFile(file) //nolint:gosec // the user's own
	if err != nil {
		return store.Value{}, diag.Errorf(diag.SecretUnreadable, "%v", err)
	}
	return store.Value{Data: data, Version: "file"}, nil
}

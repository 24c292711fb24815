package wrap

import (
	"iter"
	"path"
	"strings"

	"github.com/keyferry/keyferry/internal/pod"
)

// TokenMountPath is where the API server mounts a ServiceAccount's token. Before Kubernetes 1.21, that is a Secret volume.
const TokenMountPath = "/var/run/secrets/kubernetes.io/serviceaccount" //nolint:gosec // a path

// A Volume is one that is selected for its files to be resolved.
type Volume struct {
	named bool
	// The paths that its items give. A key that no item lists is a file at the top.
	files, directories map[string]bool
}

// NewVolume returns a selected volume. One that is named, and not only matched by "*", is taken to hold a reference.
func NewVolume(projections []pod.Projection, named bool) *Volume {
	v := &Volume{named: named, files: map[string]bool{}, directories: map[string]bool{}}
	for _, projection := range projections {
		for _, item := range projection.Items {
			file := path.Join("/", item.Path)
			v.files[file] = true
			for dir := range parents(file) {
				v.directories[dir] = true
			}
		}
	}
	return v
}

// isFile reports whether a mount of the volume is a single file. Keys have no slashes, so only items can make a directory.
func (v *Volume) isFile(subPath, subPathExpr string) bool {
	clean := path.Join("/", subPath)
	isDirectory := clean == "/" || clean == "/..data" || v.directories[clean]
	return subPathExpr != "" || !isDirectory
}

// maxPathBytes is Linux's PATH_MAX.
const maxPathBytes = 4096

// parents yields the directories above a clean, absolute path, nearest first, without the root.
func parents(file string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for len(file) <= maxPathBytes {
			file = file[:strings.LastIndexByte(file, '/')]
			if file == "" || !yield(file) {
				return
			}
		}
	}
}

// Enclosing returns the value of the nearest directory above file, and the rest of file's path.
func Enclosing[T any](byPath map[string]T, file string) (value T, below string, found bool) {
	for dir := range parents(file) {
		if value, found := byPath[dir]; found {
			return value, file[len(dir):], true
		}
	}
	return value, "", false
}

package probe

import (
	"cmp"
	"syscall"

	"github.com/keyferry/keyferry/internal/runner/early"
)

// LookPath finds a program as the container runtime would: in the app's PATH, relative directories included.
func LookPath(name string, environ []string) (path string, found bool) {
	if _, _, isPath := early.Cut(name, '/'); isPath {
		return name, isExecutable(name)
	}
	var search string
	for _, entry := range environ {
		if value, isPath := early.CutPrefix(entry, "PATH="); isPath {
			search = value
		}
	}
	for more := search != ""; more; {
		var dir string
		dir, search, more = early.Cut(search, ':')
		if path = cmp.Or(dir, ".") + "/" + name; isExecutable(path) {
			return path, true
		}
	}
	return "", false
}

func isExecutable(path string) bool {
	const execute = 1 // X_OK
	return syscall.Access(path, execute) == nil && !early.IsDir(path)
}

package probe

import (
	"cmp"
	"os"
	"syscall"
)

// LookPath finds a program as the container runtime would: in the app's PATH, relative directories included.
func LookPath(name string, environ []string) (path string, found bool) {
	if _, _, isPath := cut(name, '/'); isPath {
		return name, isExecutable(name)
	}
	var search string
	for _, entry := range environ {
		if value, isPath := cutPrefix(entry, "PATH="); isPath {
			search = value
		}
	}
	for more := search != ""; more; {
		var dir string
		dir, search, more = cut(search, ':')
		if path = cmp.Or(dir, ".") + "/" + name; isExecutable(path) {
			return path, true
		}
	}
	return "", false
}

func isExecutable(path string) bool {
	const execute = 1          // X_OK
	info, err := os.Stat(path) //nolint:gosec // the author's own command
	return err == nil && !info.IsDir() && syscall.Access(path, execute) == nil
}

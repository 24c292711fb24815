// Package harness builds and starts Keyferry's programs for tests, the demo and benchmarks.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Root returns the repository's root.
var Root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "function.go")); err == nil {
			return dir
		}
	}
	panic("run this from within the repository")
})

// Go runs the go command in dir, without cgo and with more in its environment.
func Go(dir string, env []string, args ...string) error {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}

// BuildRelease builds a package of the module in dir with the release flags.
func BuildRelease(dir, pkg, binary string) error {
	return Go(dir, nil, "build", "-trimpath", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", binary, pkg)
}

// Build builds one of Keyferry's commands into dir, and returns its path.
func Build(dir, command string) (string, error) {
	binary := filepath.Join(dir, command)
	return binary, BuildRelease(Root(), "./cmd/"+command, binary)
}

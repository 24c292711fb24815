// Package harness builds and starts Keyferry's programs for tests, the demo and benchmarks.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
	return run(dir, append([]string{"CGO_ENABLED=0"}, env...), "go", args...)
}

func run(dir string, env []string, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// BuildRelease builds a package of the module in dir as a release is built. env may set VERSION or GOARCH.
func BuildRelease(dir, pkg, binary string, env ...string) error {
	return run(dir, append([]string{"VERSION="}, env...), "sh", filepath.Join(Root(), "cmd/build.sh"), "-o", binary, pkg)
}

// Build builds one of Keyferry's commands into dir, and returns its path.
func Build(dir, command string) (string, error) {
	binary := filepath.Join(dir, command)
	return binary, BuildRelease(Root(), "./cmd/"+command, binary)
}

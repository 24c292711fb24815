// Package install delivers the runner into a Pod, with the entrypoints that the webhook could not read.
package install

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/runner/atomicfile"
	"github.com/keyferry/keyferry/internal/runner/probe"
)

// Run copies the runner into dir, and then has the entrypoints read, if there are any. A copy that is running there is not disturbed.
func Run(dir string, lookups, environ []string) error {
	if err := installAs(filepath.Join(dir, contract.RunnerName)); err != nil {
		return diag.Errorf(diag.WriteFailed, "cannot install the runner: %v", err).WithFix("it needs a writable directory with 16 MB free")
	}
	if len(lookups) > 0 {
		return lookUp(dir, lookups, environ)
	}
	return nil
}

// installAs puts the shim in front of the runner in a Pod. Anywhere else, or from an image with no shim, the runner stays one file.
func installAs(target string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	shim := shimOf(self)
	_, err = os.Stat(shim)
	hasShim, inPod := err == nil, probe.RunDir(target) != ""
	if !hasShim || !inPod {
		return copyProgram(self, target)
	}
	if err := copyProgram(self, target+contract.FullSuffix); err != nil {
		return err
	}
	return copyProgram(shim, target)
}

// shimOf returns where a runner's shim would be. In the runner image it has taken the runner's name already.
func shimOf(runner string) string {
	if shim, behindShim := strings.CutSuffix(runner, contract.FullSuffix); behindShim {
		return shim
	}
	return filepath.Join(filepath.Dir(runner), contract.ShimName)
}

func copyProgram(source, target string) error {
	program, err := os.Open(source) //nolint:gosec // our own binary
	if err != nil {
		return err
	}
	defer program.Close()

	// A rename replaces anything but a directory.
	if info, err := os.Lstat(target); err == nil && info.IsDir() {
		if err := os.RemoveAll(target); err != nil {
			return err
		}
	}
	// The copy must outlive a node's reboot, after which the installer may not run again.
	return atomicfile.Write(target, 0o755, func(f *os.File) error {
		// Large writes let the kernel cache the file in large pieces, which each probe then maps with fewer faults.
		// The wrappers keep Go from using copy_file_range, which writes small ones.
		if _, err := io.CopyBuffer(struct{ io.Writer }{f}, struct{ io.Reader }{program}, make([]byte, 256<<10)); err != nil {
			return err
		}
		return f.Sync()
	})
}

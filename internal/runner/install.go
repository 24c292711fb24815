package runner

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/lookup"
	"github.com/keyferry/keyferry/internal/runner/mounts"
	"github.com/keyferry/keyferry/internal/runner/probe"
)

// install copies the runner into dir, and then looks up the entrypoints that the webhook could not read.
// A runner that is running from dir is not disturbed.
func install(dir string, lookups, environ []string) error {
	if err := installAs(filepath.Join(dir, contract.RunnerName)); err != nil {
		return diag.Errorf(diag.WriteFailed, "cannot install the runner: %v", err).WithFix("it needs a writable directory with 16 MB free")
	}
	if len(lookups) == 0 {
		return nil
	}
	// The installer's variables are its own and not an app's, so they all apply, such as a proxy.
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // it came from an environment, so it fits in one
	}
	return lookup.Run(dir, lookups)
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

func copyProgram(from, target string) error {
	program, err := os.Open(from) //nolint:gosec // our own binary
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
	return mounts.ReplaceFile(target, 0o755, func(f *os.File) error {
		// Large writes let the kernel cache the file in large pieces, which each probe then maps with fewer faults.
		// The wrappers keep Go from using copy_file_range, which writes small ones.
		if _, err := io.CopyBuffer(struct{ io.Writer }{f}, struct{ io.Reader }{program}, make([]byte, 256<<10)); err != nil {
			return err
		}
		return f.Sync()
	})
}

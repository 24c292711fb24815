package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/testing/yamltest"
	"github.com/keyferry/keyferry/test/internal/harness"
)

func (b *bench) yaml() {
	const size, rounds = 900_000, 3
	for _, shape := range yamltest.Shapes {
		tinyStart, tinyEdit := b.runnerPeaks(shape.File, shape.Text(100))
		start, edit := 0, 0
		for range rounds {
			atStart, atEdit := b.runnerPeaks(shape.File, shape.Text(size))
			start, edit = max(start, atStart-tinyStart), max(edit, atEdit-tinyEdit)
		}
		fmt.Printf("| The runner's peak memory over a tiny file's, 900 kB of %s | %s at the start, %s at an edit | | |\n",
			shape.Name, mib(start), mib(edit))
	}
}

// runnerPeaks returns the KiB that a new runner needs to start an app with one mounted file, and then to pass on an edit of it.
func (b *bench) runnerPeaks(name, content string) (start, edit int) {
	root := b.newContainer()
	writeFile(root+"/secrets/p/s", "first-secret")
	writeFile(root+"/secrets/p/t", "second-secret")
	project(root, "..1", map[string]string{name: content})

	// With --refresh the runner is the process that we start.
	cmd := exec.Command(root+contract.Runner, "exec", "--container=web", "--refresh=1h", "--copy=/conf", "--", "/bin/sleep", "600")
	cmd.Env = []string{"KEYFERRY_SECRETS_DIR=" + root + "/secrets"}
	p := must(harness.Start(root, cmd))
	defer p.Stop(syscall.SIGTERM)
	peakOnceCopyHas := func(secret string) int {
		check(p.Await(func() error {
			rendered, err := os.ReadFile(filepath.Join(root+contract.RunDir, contract.CopyName(0), name))
			if !strings.Contains(string(rendered), secret) {
				return errors.Join(err, errors.New("the secret is not in the copy"))
			}
			return nil
		}))
		time.Sleep(200 * time.Millisecond) // for the runner to come to rest
		return statusKiB(p.Process.Pid, "VmHWM")
	}

	start = peakOnceCopyHas("first-secret")
	const resetPeak = "5"
	writeFile(fmt.Sprintf("/proc/%d/clear_refs", p.Process.Pid), resetPeak)
	project(root, "..2", map[string]string{name: strings.Replace(content, "sm://p/s", "sm://p/t", 1)})
	return start, peakOnceCopyHas("second-secret")
}

// newContainer returns a directory that has the runner where a container's root would.
func (b *bench) newContainer() (root string) {
	root = must(os.MkdirTemp(b.dir, "container"))
	check(exec.Command(b.runner, "install", root+contract.BinDir).Run())
	check(os.MkdirAll(filepath.Join(root+contract.RunDir, contract.CopyName(0)), 0o700))
	return root
}

// project swaps in a version of a container's volume, as the kubelet does.
func project(root, version string, files map[string]string) {
	source := root + contract.OriginalPath(0)
	for name, content := range files {
		writeFile(filepath.Join(source, version, name), content)
	}
	check(os.Symlink(version, source+"/..data_tmp"))
	check(os.Rename(source+"/..data_tmp", source+"/..data"))
}

func writeFile(path, content string) {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(content), 0o600))
}

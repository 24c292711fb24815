package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/testing/yamltest"
)

func (b *bench) yaml() {
	for _, shape := range yamltest.Shapes {
		peak := 0
		for range 5 {
			peak = max(peak, b.runnerPeak(shape.Text(1<<20)))
		}
		fmt.Printf("| The runner's peak memory, 1 MiB of YAML: %s | %d MiB | | |\n", shape.Name, peak)
	}
}

// runnerPeak returns the MiB that a new runner needs to start an app with one mounted YAML file.
func (b *bench) runnerPeak(content string) int {
	root := must(os.MkdirTemp(b.dir, "pod"))
	write := func(path, content string) {
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, []byte(content), 0o600))
	}
	write(root+"/secrets/p/s", "the-secret")
	write(root+contract.SourcePath(0)+"/a.yaml", content)
	check(exec.Command(b.runner, "install", root+contract.BinDir).Run())
	check(os.Mkdir(root+contract.RunDir, 0o700))

	// With --refresh the runner stays as the app's parent, so the app can read its peak.
	const app = `grep -q the-secret "$0" && grep VmHWM /proc/$PPID/status`
	mount := "--copy=" + contract.Copy{MountPath: "/conf"}.String()
	cmd := exec.Command(root+contract.Runner, "exec", "--container=web", "--refresh=1h", mount,
		"--", "sh", "-c", app, filepath.Join(root, contract.RunDir, contract.CopyName(0), "a.yaml"))
	cmd.Env = []string{"KEYFERRY_SECRETS_DIR=" + root + "/secrets", "PATH=" + os.Getenv("PATH")}
	cmd.Stderr = os.Stderr
	var kiB int
	must(fmt.Sscan(strings.TrimPrefix(string(must(cmd.Output())), "VmHWM:"), &kiB))
	return kiB >> 10
}

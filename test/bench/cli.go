package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// cli measures the real program on large manifests.
func (b *bench) cli() {
	binary, file := must(harness.Build(must(os.MkdirTemp(b.dir, "cli")), "keyferry")), filepath.Join(b.dir, "manifests")
	measure := func(name string, input []byte, args ...string) {
		check(os.WriteFile(file, input, 0o600))
		mib, cpu := peakOf(exec.Command(binary, append(args, "-f", file)...))
		fmt.Printf("| `%s`, %s | %d MiB, %.1f s of CPU | | |\n", args[0], name, mib, cpu.Seconds())
	}
	list := podtest.List(podtest.Deployments(3000, nil))
	for _, args := range [][]string{{"inject", "--runner-image", harness.RunnerImage}, {"check"}} {
		measure("3,000 Deployments in a YAML List", must(yaml.Marshal(list)), args...)
		measure("3,000 Deployments in a JSON List", must(json.MarshalIndent(list, "", "    ")), args...)
	}
	sharing := func(how podtest.Object) []byte {
		return podtest.JSON(podtest.List(append(podtest.Deployments(1000, how), podtest.Shared(1000))))
	}
	measure("1,000 Deployments that share 1,000 keys by `envFrom`", sharing(podtest.SharedByEnvFrom), "check")
	measure("1,000 Deployments that mount the same 1,000 keys", sharing(podtest.SharedByMount), "check")
}

// peakOf reads a program's peak memory once it starts to print, which is after its work; a full pipe keeps it alive until then.
// Its rusage would count this process's memory too, which it shares until the exec.
func peakOf(cmd *exec.Cmd) (mib int, cpu time.Duration) {
	out := must(cmd.StdoutPipe())
	check(cmd.Start())
	must(out.Read(make([]byte, 1)))
	mib = statusKiB(cmd.Process.Pid, "VmHWM") >> 10
	must(io.Copy(io.Discard, out))
	check(cmd.Wait())
	return mib, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

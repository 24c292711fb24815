package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/keyferry/keyferry/internal/testing/podtest"
)

// liveHeap runs a command on some input, and returns the most that any collection found alive, beyond what was before.
func liveHeap(t *testing.T, input []byte, args ...string) (mib int) {
	t.Helper()
	live := func() int {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return int(sample[0].Value.Uint64() >> 20)
	}
	defer debug.SetGCPercent(debug.SetGCPercent(20)) // on a busy machine, a long collection counts garbage as alive
	runtime.GC()
	before, done := live(), make(chan error)
	go func() { done <- run(input, args...) }()
	for {
		select {
		case <-time.After(time.Millisecond):
			mib = max(mib, live()-before)
		case err := <-done:
			if err != nil {
				t.Fatal(err)
			}
			return mib
		}
	}
}

func run(input []byte, args ...string) error {
	root := newRoot()
	root.SetIn(bytes.NewReader(input))
	root.SetOut(io.Discard)
	root.SetArgs(append(args, "-f", "-"))
	return root.Execute()
}

// 3,000 Deployments must fit in 200 MiB, and the collector lets the heap grow to twice what is alive. This is a fifth of that.
func TestAListFitsInMemory(t *testing.T) {
	const deployments, limit = 600, 20
	list := podtest.List(podtest.Deployments(deployments, nil))
	for format, marshal := range map[string]func(any) ([]byte, error){
		"YAML": yaml.Marshal,
		"JSON": func(value any) ([]byte, error) { return json.MarshalIndent(value, "", "    ") },
	} {
		input, err := marshal(list)
		if err != nil {
			t.Fatal(err)
		}
		for _, args := range [][]string{{"check"}, {"inject", "--runner-image=example.com/keyferry:1"}} {
			if mib := liveHeap(t, input, args...); mib > limit {
				t.Errorf("%s of %s keeps %d MiB alive; want at most %d", args[0], format, mib, limit)
			}
		}
	}
}

// What is allocated bounds the time as well as the memory.
func TestCheckGrowsLinearlyWithSharedKeys(t *testing.T) {
	for name, how := range map[string]podtest.Object{"envFrom": podtest.SharedByEnvFrom, "a mount": podtest.SharedByMount} {
		allocated := func(n int) float64 {
			input := podtest.JSON(podtest.List(append(podtest.Deployments(n, how), podtest.Shared(n))))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			if err := run(input, "check"); err != nil {
				t.Fatal(err)
			}
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		if growth := allocated(1000) / allocated(100); growth > 13 {
			t.Errorf("by %s, ten times the workloads and the keys allocate %.0f times as much", name, growth)
		}
	}
}

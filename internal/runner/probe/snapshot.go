package probe

import (
	"os"
	"strconv"
	"time"
)

// These repeat constants of package contract, which is initialised too late.
const (
	runnerPath = "/keyferry/bin/keyferry-runner"
	runDir     = "/keyferry/run"
	fileSuffix = "_FILE"
)

// RunDir returns the container's own directory in memory, beside the installed runner. It is empty for a runner that is elsewhere.
func RunDir(runner string) string {
	if root, installed := cutSuffix(runner, runnerPath); installed {
		return root + runDir
	}
	return ""
}

// SnapshotPath returns the snapshot's file in dir.
func SnapshotPath(dir string) string { return dir + "/snapshot" }

// GaveUpFile is in the run directory. It holds an empty snapshot while a main process that will not start the app is about to end.
const GaveUpFile = "/gave-up"

// A Snapshot lists the variables that the main process has resolved.
type Snapshot []Change

// A Change is one variable before and after, each "=VALUE", or empty if unset.
type Change struct{ Name, Before, After string }

// Encode returns the file's content: the main process's ID and start time, then each change, all joined by NULs.
func (s Snapshot) Encode(mainProcess int) []byte {
	pid := strconv.Itoa(mainProcess)
	data := []byte(pid + "\x00" + startTime(pid))
	for _, c := range s {
		data = append(data, "\x00"+c.Name+"\x00"+c.Before+"\x00"+c.After...)
	}
	return data
}

// Await waits for the main process to have started the app, or to give up. With no time to wait, it looks once.
// It looks less often as time passes, because it shares the container's CPU limit with the runner that it waits for.
func Await(dir string, timeout time.Duration) (s Snapshot, running bool) {
	if dir == "" {
		return nil, false
	}
	for waited := time.Duration(0); ; {
		if s, running = load(SnapshotPath(dir)); running || waited >= timeout {
			return s, running
		}
		if _, gaveUp := load(dir + GaveUpFile); gaveUp {
			return nil, false
		}
		pause := min(2*time.Millisecond+waited/8, 100*time.Millisecond)
		time.Sleep(pause)
		waited += pause
	}
}

// load reports false unless the file has a snapshot whose main process still runs.
// The directory outlives a restart, and a postStart hook may come before the new runner.
func load(path string) (s Snapshot, ok bool) {
	data, _ := os.ReadFile(path) //nolint:gosec // our own file, which may be missing
	pid, rest, _ := cut(string(data), 0)
	started, rest, more := cut(rest, 0)
	if started == "" || started != startTime(pid) {
		return nil, false
	}
	for more {
		var c Change
		c.Name, rest, _ = cut(rest, 0)
		if c.Before, rest, ok = cut(rest, 0); !ok {
			return nil, false
		}
		c.After, rest, more = cut(rest, 0)
		s = append(s, c)
	}
	return s, true
}

// startTime returns when a process started, in the kernel's ticks, which exec does not change. It is empty if there is no such process.
func startTime(pid string) (field string) {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat") //nolint:gosec // only a number is taken from it
	// The start time is the 22nd field. The 2nd is the program's name in brackets, which may hold anything.
	nameEnd := len(stat)
	for nameEnd > 0 && stat[nameEnd-1] != ')' {
		nameEnd--
	}
	rest := string(stat[nameEnd:])
	for n := 2; n <= 22; n++ {
		field, rest, _ = cut(rest, ' ')
	}
	return field
}

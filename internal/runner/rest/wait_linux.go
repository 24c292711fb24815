package rest

import (
	"os"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"github.com/keyferry/keyferry/internal/runner/probe"
)

func init() {
	if len(os.Args) != 2 || os.Args[1] != FollowCommand {
		return
	}
	if w, found := load(probe.RunDir(os.Args[0])); found {
		for w.isQuiet() && HasKeeper() {
			time.Sleep(Poll)
		}
	}
}

// HasKeeper reports whether the follower's parent is still the keeper, which leads its session.
func HasKeeper() bool {
	session, _, _ := syscall.RawSyscall(syscall.SYS_GETSID, 0, 0, 0)
	return syscall.Getppid() == int(session)
}

// A watcher polls without allocating, since Go would let 4 MiB of garbage pile up. So its paths are absolute, and end in a NUL.
type watcher struct {
	app       int
	heartbeat []byte
	links     []link
}

type link struct {
	path   []byte
	target string
}

func load(dir string) (w watcher, found bool) {
	data, _ := os.ReadFile(dir + WatchFile) //nolint:gosec // our own file, which may be missing
	var fields [][]byte
	start := 0
	for i, b := range data {
		if b == 0 {
			fields, start = append(fields, data[start:i+1]), i+1
		}
	}
	if len(fields) == 0 {
		return w, false
	}
	text := func(field []byte) string { return string(field[:len(field)-1]) }
	app, err := strconv.Atoi(text(fields[0]))
	w = watcher{app: app, heartbeat: []byte(dir + HeartbeatFile + "\x00")}
	for i := 2; i < len(fields); i += 2 {
		w.links = append(w.links, link{path: fields[i-1], target: text(fields[i])})
	}
	return w, err == nil
}

// isQuiet touches the heartbeat, and reports whether the runner has nothing to do.
func (w watcher) isQuiet() bool {
	for _, l := range w.links {
		if l.hasChanged() {
			return false
		}
	}
	//nolint:gosec // a C string
	_, _, errno := syscall.Syscall6(syscall.SYS_UTIMENSAT, 0, uintptr(unsafe.Pointer(&w.heartbeat[0])), 0, 0, 0, 0)
	return errno != syscall.ENOENT && syscall.Kill(w.app, 0) != syscall.ESRCH
}

func (l link) hasChanged() bool {
	var target [syscall.NAME_MAX]byte
	size, _, errno := syscall.Syscall6(syscall.SYS_READLINKAT, 0,
		uintptr(unsafe.Pointer(&l.path[0])), uintptr(unsafe.Pointer(&target)), uintptr(len(target)), 0, 0) //nolint:gosec // a C string
	if errno != 0 {
		size = 0
	}
	return string(target[:size]) != l.target
}

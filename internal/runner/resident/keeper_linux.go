//go:build amd64 || arm64

package resident

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The keeper is a fork of a Go program, with one thread and no working runtime. As between package syscall's own fork and exec,
// it may only make raw system calls: no allocation, no growth of the stack, no write barrier. Everything that it needs is
// prepared in one mapping outside Go's heap. It then drops the rest of its memory, which holds the secrets and the app's arguments.

const (
	// fixedBytes holds the plan and its paths.
	fixedBytes = 32 << 10
	// maxDropped is more than the spans into which the kernel's own mappings cut the address space.
	maxDropped = 8

	// The pause before the follower runs again doubles while that fails to start.
	firstPause, longestPause = 100e6, 5e9 // in nanoseconds
)

// A plan is the start of the keeper's mapping. Its addresses point to what follows it there.
type plan struct {
	program, argv, environ          uintptr
	name, null                      uintptr
	heartbeat, message, messageSize uintptr
	parent, page                    uintptr
	shared, lastFile                uintptr // shared is 0 if there is none
	pause                           unix.Timespec
	dropped                         [maxDropped]span
}

type span struct{ start, end uintptr }

// Start leaves the keeper as a child of this process, which must then exec the app.
func (k Keeper) Start() error {
	p, err := k.prepare()
	if err != nil {
		return err
	}
	// The mask belongs to a thread. The keeper keeps every signal blocked, so that none runs one of Go's handlers.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, old := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, unix.Sigset_t{}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old); err != nil {
		return err
	}
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil) //nolint:errcheck // it has just worked
	if errno := p.fork(); errno != 0 {
		return errno
	}
	return nil
}

// An arena hands out the keeper's mapping.
type arena []byte

func (a *arena) take(size int) unsafe.Pointer {
	start := unsafe.Pointer(&(*a)[0]) //nolint:gosec // not Go's memory
	*a = (*a)[(size+7)&^7:]
	return start
}

// text returns the address of a C string.
func (a *arena) text(text string) uintptr {
	copy(*a, text)
	return uintptr(a.take(len(text) + 1))
}

// list returns the address of an array of C strings, which ends in nil.
func (a *arena) list(texts []string) uintptr {
	start := a.take(8 * (len(texts) + 1))
	for i, text := range texts {
		unsafe.Slice((*uintptr)(start), len(texts))[i] = a.text(text) //nolint:gosec // as taken above
	}
	return uintptr(start)
}

func (k Keeper) prepare() (*plan, error) {
	maps, mapsErr := os.ReadFile("/proc/self/maps")
	files, filesErr := os.ReadDir("/proc/self/fd")
	size := fixedBytes + len(k.Message)
	for _, entry := range k.Environ {
		size += len(entry) + 16
	}
	// A shared mapping keeps its content when its pages are dropped.
	mapping, mapErr := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err := errors.Join(mapsErr, filesErr, mapErr); err != nil {
		return nil, err
	}

	a := arena(mapping)
	p := (*plan)(a.take(int(unsafe.Sizeof(plan{}))))
	p.program, p.argv, p.environ = a.text(k.Argv[0]), a.list(k.Argv), a.list(k.Environ)
	p.name, p.null = a.text("keyferry-keeper"), a.text(os.DevNull)
	p.heartbeat, p.message, p.messageSize = a.text(k.Heartbeat), a.text(k.Message), uintptr(len(k.Message))
	p.parent, p.page = uintptr(os.Getpid()), uintptr(os.Getpagesize())
	if k.Shared != nil {
		p.shared = k.Shared.Fd()
	}
	for _, file := range files {
		fd, _ := strconv.ParseUint(file.Name(), 10, 31)
		p.lastFile = max(p.lastFile, uintptr(fd))
	}
	copy(p.dropped[:], ordinarySpans(string(maps)))
	return p, nil
}

// ordinarySpans returns the address space without the kernel's own mappings, such as [vvar], at which madvise would stop.
// It includes the gaps, where Go may yet map more.
func ordinarySpans(maps string) []span {
	spans := []span{{}}
	for line := range strings.Lines(maps) {
		var s span
		if _, err := fmt.Sscanf(line, "%x-%x", &s.start, &s.end); err != nil {
			continue
		}
		if strings.Contains(line, " [v") {
			spans = append(spans, span{s.end, s.end})
		} else {
			spans[len(spans)-1].end = s.end
		}
	}
	return spans
}

//go:nosplit
//go:norace
func call(number, a, b, c uintptr) (result uintptr, errno syscall.Errno) {
	result, _, errno = syscall.RawSyscall6(number, a, b, c, 0, 0, 0)
	return result, errno
}

// fork returns only in the parent.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (p *plan) fork() syscall.Errno {
	const noExitSignal = 0
	if child, errno := call(unix.SYS_CLONE, noExitSignal, 0, 0); child != 0 || errno != 0 {
		return errno
	}
	_, _ = call(unix.SYS_SETSID, 0, 0, 0) // so that Ctrl-C, and a script's kill 0, leave the follower alone
	_, _ = call(unix.SYS_PRCTL, unix.PR_SET_NAME, p.name, 0)
	_, _ = call(unix.SYS_PRCTL, unix.PR_SET_THP_DISABLE, 1, 0) // one huge page would be more than all of a resting follower
	p.closeFiles()
	p.dropMemory()
	p.keep()
	_, _ = call(unix.SYS_EXIT_GROUP, 0, 0, 0)
	return 0
}

// closeFiles keeps only the log, as stdout, and the shared file. It leaves /dev/null as stdin and stderr.
//
//go:nosplit
//go:norace
func (p *plan) closeFiles() {
	_, _ = call(unix.SYS_DUP3, 2, 1, 0)
	if p.shared != 0 {
		_, _ = call(unix.SYS_DUP3, p.shared, sharedFD, 0)
		_, _ = call(unix.SYS_FCNTL, sharedFD, unix.F_SETFD, 0) // it may have had that number already
	}
	for fd := range p.lastFile + 1 {
		if fd != 1 && (fd != sharedFD || p.shared == 0) {
			_, _ = call(unix.SYS_CLOSE, fd, 0, 0)
		}
	}
	for range 2 {
		_, _ = call(unix.SYS_OPENAT, 0, p.null, unix.O_RDWR) // the path is absolute, so the directory does not matter
	}
}

// dropMemory leaves the pages around this stack frame.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (p *plan) dropMemory() {
	const margin = 2 << 10 // more than the frames of a chain of nosplit calls
	var local byte
	here := uintptr(unsafe.Pointer(&local)) //nolint:gosec // only the number is used
	stack := span{(here - margin) &^ (p.page - 1), (here + margin + p.page) &^ (p.page - 1)}
	for i := range p.dropped {
		s := p.dropped[i]
		if end := min(s.end, stack.start); s.start < end {
			_, _ = call(unix.SYS_MADVISE, s.start, end-s.start, unix.MADV_DONTNEED)
		}
		if start := max(s.start, stack.end); start < s.end {
			_, _ = call(unix.SYS_MADVISE, start, s.end-start, unix.MADV_DONTNEED)
		}
	}
}

// keep runs the follower until the app has ended.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (p *plan) keep() {
	for pause := int64(firstPause); ; pause = min(2*pause, longestPause) {
		follower, errno := call(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
		if errno == 0 && follower == 0 {
			_, _ = call(unix.SYS_EXECVE, p.program, p.argv, p.environ)
			return
		}
		if errno == 0 {
			_, _ = call(unix.SYS_WAIT4, follower, 0, 0)
		}
		if parent, _ := call(unix.SYS_GETPPID, 0, 0, 0); parent != p.parent {
			return
		}
		if _, errno := call(unix.SYS_UNLINKAT, 0, p.heartbeat, 0); errno == 0 {
			_, _ = call(unix.SYS_WRITE, 1, p.message, p.messageSize)
			pause = firstPause
		}
		p.pause = unix.Timespec{Sec: pause / 1e9, Nsec: pause % 1e9}
		_, _ = call(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&p.pause)), 0, 0) //nolint:gosec // not Go's memory
	}
}

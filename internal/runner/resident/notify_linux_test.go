package resident

import (
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// start runs a program that inherits a mask of blocked signals.
func start(t *testing.T, blocked uint64, argv ...string) *Child {
	t.Helper()
	var mask, before unix.Sigset_t
	mask.Val[0] = blocked
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &mask, &before); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }()

	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return &Child{pid: cmd.Process.Pid}
}

func TestWhichBlockedSignalsAreExpected(t *testing.T) {
	for name, test := range map[string]struct {
		blocked uint64
		want    bool
	}{
		"none":                       {0, false},
		"another":                    {0x4000, false},
		"a few, as for a signalfd":   {0x4a03, true},
		"all, as while dash forks":   {0xfffffffe7ffbfeff, false},
		"most, as while Node spawns": {0xfffffffe3ffbfa87, false},
	} {
		if got := start(t, test.blocked, "sleep", "600").expects(syscall.SIGUSR1); got != test.want {
			t.Errorf("%s: SIGUSR1 is expected: %t; want %t", name, got, test.want)
		}
	}
}

func TestForkingScriptExpectsNoSignal(t *testing.T) {
	app := start(t, 0, "sh", "-c", "while kill -0 $PPID; do sleep 0; done")
	for range 5000 {
		if app.expects(syscall.SIGUSR1) {
			t.Fatal("the script would be sent a signal that kills it")
		}
	}
}

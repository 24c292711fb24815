package runner

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/runner/probe"
)

// These errors hold neither the command nor PATH, since either may be a secret.
// For the first two, the container runtime would not have started a process at all.
var (
	errNoProgram     = diag.Errorf(diag.CommandNotFound, "no such program").WithFix("check the container's command and PATH")
	errNotExecutable = diag.Errorf(diag.CommandCannotRun, "permission denied").WithFix("make it executable for the container's user")
)

// launch finds the program, and calls start, which is syscall.Exec or starts a child.
func launch(argv, environ []string, start func(path string, argv, environ []string) error) error {
	path, found := probe.LookPath(argv[0], environ)
	if !found {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return errNoProgram
		}
		return errNotExecutable
	}
	err := start(path, argv, environ)
	if err == nil {
		return nil
	}
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOENT:
		return diag.Errorf(diag.CommandNotFound, "its interpreter or loader is not in the image").WithFix("check its #! line")
	case syscall.ENOEXEC:
		return diag.Errorf(diag.CommandCannotRun, "exec format error; it is for another architecture, or a script with no #! line")
	case syscall.E2BIG:
		return diag.Errorf(diag.CommandCannotRun, "its arguments and environment are too large together").
			WithFix("add ?destination=tempfile to the largest secrets")
	case syscall.EACCES:
		return diag.Errorf(diag.CommandCannotRun, "permission denied").WithFix("make its interpreter executable for the container's user")
	default:
		return diag.Errorf(diag.CommandCannotRun, "%v", errno)
	}
}

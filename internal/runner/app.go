package runner

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// An app is the process that the runner becomes.
type app struct {
	argv   []string
	env    *environment
	runDir runDir
}

// exec returns only if it fails. Its error holds neither the command nor PATH, since either may be a secret.
func (a *app) exec() (exitCode int, err error) {
	// The container runtime would have searched the app's PATH, relative folders too.
	search, _ := a.env.get("PATH")
	if err := os.Setenv("PATH", search); err != nil {
		return exitCannotRun, errors.New("PATH is not valid")
	}
	path, err := exec.LookPath(a.argv[0])
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound, errors.New("no such program; check the container's command and PATH")
	}
	if err == nil || errors.Is(err, exec.ErrDot) {
		err = syscall.Exec(path, a.argv, a.env.list()) //nolint:gosec // running the author's command is the job
	}

	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOENT:
		return exitNotFound, errors.New("its interpreter or loader is not in the image; check its #! line")
	case syscall.ENOEXEC:
		return exitCannotRun, errors.New("exec format error; it is for another architecture, or a script with no #! line")
	case syscall.E2BIG:
		return exitCannotRun, errors.New("its arguments and environment are too large together; add ?destination=tempfile to the largest secrets")
	case 0, syscall.EACCES:
		return exitCannotRun, errors.New("permission denied; make it executable for the container's user")
	default:
		return exitCannotRun, errno
	}
}

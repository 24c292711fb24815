// Package probe gives a container's exec probes and hooks the values of its main process, which leaves them in a [Snapshot].
//
// Importing it makes a program run a probe before the rest of that program is initialised.
// That program is the shim, or the runner where it has no shim in front, as when the full image is mounted.
//
// A probe only replays a snapshot, and initialising the runner's libraries would triple its CPU time. Under
// a small CPU limit it would then time out. So this package does the work in init, and relies on the order
// that package quarantine describes. It must not import strings, bytes or fmt: those wait for package unicode, and
// with that the libraries begin. A test pins the order.
//
// If it cannot start the program, it returns, and package runner waits or reports why.
package probe

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/keyferry/keyferry/internal/runner/quarantine"
)

func init() { run(os.Args, quarantine.Environ) }

// gateWait is how long a gate waits here, where it takes little memory. It then goes on waiting in package runner.
const gateWait = time.Minute

func run(args, environ []string) {
	// Only what the webhook writes: RUNNER exec --reuse[=liveness] [--no-wait|--gate] -- COMMAND...
	end := slices.Index(args, "--")
	if end < 3 || end > 4 || args[1] != "exec" {
		return
	}
	liveness, isGate := args[2] == "--reuse=liveness", args[3] == "--gate"
	hasCommand := end < len(args)-1
	if !liveness && args[2] != "--reuse" || !isGate && (!hasCommand || end == 4 && args[3] != "--no-wait") {
		return
	}
	var wait time.Duration
	if isGate {
		wait = gateWait
	}
	s, ok := Await(RunDir(args[0]), wait)
	if !ok {
		return
	}
	if !hasCommand {
		syscall.Exit(0)
	}
	environ, _ = s.Replay(environ)
	argv := s.RepointFiles(args[end+1:])
	if path, found := LookPath(argv[0], environ); found {
		_ = syscall.Exec(path, argv, environ) //nolint:gosec // running the author's command is the job
	} else if liveness {
		syscall.Exit(0) // see contract.Exec.Liveness
	}
}

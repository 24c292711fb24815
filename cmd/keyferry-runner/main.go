// Command keyferry-runner resolves the references in its environment and then becomes the app.
//
// It need not follow changes to its CPU limit, and a probe starts sooner without that.
//
//go:debug updatemaxprocs=0
package main

import (
	"os"
	"runtime"

	"github.com/keyferry/keyferry/internal/runner"
	"github.com/keyferry/keyferry/internal/runner/quarantine"
)

// This keeps main on the main thread. An exec from any other makes process 1 look dead
// for a moment, and the container runtime then fails a postStart hook or a probe.
func init() { runtime.LockOSThread() }

func main() {
	os.Exit(runner.Main(os.Args[1:], quarantine.Environ))
}

// Command keyferry-shim takes the runner's place in a Pod. It runs probes, waits for the follower, and execs the runner
// for anything else.
//
// The runner can do both too, but a program that is ten times as large takes longer to start, and more memory.
//
//go:debug updatemaxprocs=0
package main

import (
	"os"
	"runtime"
	"syscall"

	_ "github.com/keyferry/keyferry/internal/runner/probe" // runs probes before main
	"github.com/keyferry/keyferry/internal/runner/quarantine"
	_ "github.com/keyferry/keyferry/internal/runner/rest" // waits before main, in a follower
)

// These repeat contract.FullSuffix and the runner's exit code, whose packages would make the shim larger.
const (
	fullSuffix    = "-full"
	exitCannotRun = 126
)

// Only the main thread may exec; keyferry-runner's main.go says why.
func init() { runtime.LockOSThread() }

func main() {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0] // a chroot may have no /proc
	}
	runner := self + fullSuffix
	err = syscall.Exec(runner, os.Args, quarantine.Environ) //nolint:gosec // our own program
	const fix = "copy the runner with its install command, and allow both of its files to run"
	_, _ = os.Stderr.WriteString("keyferry: cannot run " + runner + ": " + err.Error() + "; " + fix + "\n")
	os.Exit(exitCannotRun)
}

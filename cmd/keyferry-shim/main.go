// Command keyferry-shim takes the runner's place in a Pod. It runs probes, and execs the runner for anything else.
//
// The runner can run a probe too, but Go takes longer to start a program that is ten times as large.
//
//go:debug updatemaxprocs=0
package main

import (
	"os"
	"syscall"

	_ "github.com/keyferry/keyferry/internal/runner/probe" // runs probes before main
	"github.com/keyferry/keyferry/internal/runner/quarantine"
)

// These repeat contract.FullSuffix and the runner's exit code, whose packages would make the shim larger.
const (
	fullSuffix    = "-full"
	exitCannotRun = 126
)

func main() {
	self, err := os.Executable()
	if err == nil {
		err = syscall.Exec(self+fullSuffix, os.Args, quarantine.Environ) //nolint:gosec // our own program
	}
	_, _ = os.Stderr.WriteString("keyferry: cannot run " + self + fullSuffix + ": " + err.Error() + "\n")
	os.Exit(exitCannotRun)
}

// Package stopsignal catches the usual stop signals of a container's main process. It imports little,
// so that it is initialised before the runner's libraries, which take most of the time until main.
package stopsignal

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// Caught holds the first stop signal that has come.
var Caught = make(chan os.Signal, 1)

// Usual are the signals that stop most containers.
var Usual = []syscall.Signal{syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGINT}

func init() {
	flags := os.Args[:max(0, slices.Index(os.Args, "--"))]
	if len(flags) > 1 && flags[1] == "exec" && !slices.Contains(flags, "--reuse") && !slices.Contains(flags, "--reuse=liveness") {
		Catch(Usual...)
	}
}

// Catch sends these signals to Caught too.
func Catch(signals ...syscall.Signal) {
	for _, s := range signals {
		if !signal.Ignored(s) { // an ignored signal must stay ignored for the app, as under nohup
			signal.Notify(Caught, s)
		}
	}
}

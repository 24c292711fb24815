// Command keyferry-server serves the admission webhook, for Cloud Run or any other container platform.
//
// No caller speaks Multipath TCP, and a listener is ready sooner without it.
//
//go:debug multipathtcp=0
package main

import (
	"os"

	"github.com/keyferry/keyferry/internal/webhook/server"
)

func main() { os.Exit(server.Main()) }

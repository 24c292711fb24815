// Package rest is the follower between updates, which is nearly all of its life.
//
// The runner's libraries take megabytes of the app's memory as they are initialised. So a follower with nothing to do lists the
// links whose change would give it work, and execs the shim. There this package waits in init, and the shim then execs the runner again.
// A runner with no shim in front waits here too, before its libraries. Package probe says what this package may import for that.
package rest

import (
	"strconv"
	"time"
)

// FollowCommand starts the runner as a follower. It has no other arguments, so that a probe such as pgrep -f nginx cannot match it.
const FollowCommand = "follow"

// Poll is how often the kubelet's updates are looked for. Inotify would use up instances, which a user's Pods on a node share.
const Poll = time.Second

// These are in the run directory.
const (
	// WatchFile holds a Watch. Without it the follower does not rest.
	WatchFile = "/watch"
	// HeartbeatFile is touched at every poll. The keeper removes it when a follower ends, so that the next does not start at rest.
	HeartbeatFile = "/heartbeat"
)

// A Watch says what ends a rest.
type Watch struct {
	// App is the ID of the app's process.
	App int
	// Links has the target of each link by its path, and is empty for one that does not exist.
	Links map[string]string
}

// Encode returns the content of WatchFile: the app's ID, then each link and its target, all ended by NULs.
func (w Watch) Encode() string {
	text := strconv.Itoa(w.App) + "\x00"
	for path, target := range w.Links {
		text += path + "\x00" + target + "\x00"
	}
	return text
}

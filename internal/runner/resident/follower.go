// Package resident has the two ways in which a runner stays in the container while the app runs.
// With --refresh, it stays as process 1, and the app is its [Child]. Otherwise the app is process 1, and the runner leaves a [Keeper].
//
// Any ordinary process in the container is the app's child, or becomes one, and an app that waits for all its children would never end.
// But wait does not see a child that was cloned with no exit signal, as long as that child never calls exec. So the runner leaves
// such a child, the keeper, before it becomes the app. The keeper runs the follower, and runs it again whenever it ends:
//
//	the app (process 1)
//	└─ the keeper       invisible to wait
//	   └─ the follower  keyferry-runner follow
package resident

import (
	"os"
	"runtime"
	"time"
)

// A Keeper says how to run the follower.
type Keeper struct {
	Argv, Environ []string
	// Heartbeat is a file that the follower makes once it works. When the follower ends,
	// the keeper removes that and logs Message. So a follower that cannot start again adds no more lines.
	Heartbeat, Message string
	// Shared, unless it is nil, stays open for as long as the keeper lives. Each follower gets it from [SharedFile].
	Shared *os.File
}

// sharedFD is the number of Keeper.Shared in the keeper and the follower.
const sharedFD = 3

// SharedFile returns Keeper.Shared in a follower whose keeper has one. It stays open across exec.
func SharedFile() *os.File { return os.NewFile(sharedFD, "shared") }

// BeginFollower comes first in the follower. It ends the process as soon as isAlone says that the app or the keeper has ended.
func BeginFollower(isAlone func() bool) {
	// The keeper gives us the container's log as stdout, and discards what Go prints when it cannot start a thread.
	os.Stderr = os.Stdout
	runtime.GOMAXPROCS(1) // threads count toward the Pod's limit on processes
	endIfAlone := func() {
		if isAlone() {
			os.Exit(0)
		}
	}
	endIfAlone() // a follower with nothing to do would otherwise rest, and be woken, again and again
	go func() {
		for range time.Tick(time.Second) {
			endIfAlone()
		}
	}()
}

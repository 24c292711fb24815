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

// FollowCommand starts the runner as a follower. It has no other arguments, so that a probe such as pgrep -f nginx cannot match it.
const FollowCommand = "follow"

// A Keeper says how to run the follower.
type Keeper struct {
	Program string
	Environ []string
	// Heartbeat is a file that the follower makes once it works. When the follower ends,
	// the keeper removes that and logs Message. So a follower that cannot start again adds no more lines.
	Heartbeat, Message string
}

// BeginFollower comes first in the follower. It calls orphaned if the keeper ends, and ends the process then or once the app has ended.
func BeginFollower(appRuns func() bool, orphaned func()) {
	// The keeper gives us the container's log as stdout, and discards what Go prints when it cannot start a thread.
	os.Stderr = os.Stdout
	runtime.GOMAXPROCS(1) // threads count toward the Pod's limit on processes
	go func(keeper int) {
		// A container's end kills every process in it, but the runner also runs elsewhere.
		for ; appRuns(); time.Sleep(time.Second) {
			if os.Getppid() != keeper { // we are now the app's child, and its wait would see us
				orphaned()
				break
			}
		}
		os.Exit(0)
	}(os.Getppid())
}

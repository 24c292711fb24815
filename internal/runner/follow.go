package runner

import (
	"os"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/runner/mounts"
	"github.com/keyferry/keyferry/internal/runner/resident"
	"github.com/keyferry/keyferry/internal/runner/rundir"
)

var (
	errFollowerEnded = diag.Warningf(diag.FollowerEnded, "the process that keeps its files current has ended, and is being started again")
	errKeeperEnded   = diag.Errorf(diag.FollowerEnded, "keyferry-keeper was killed, so its files are no longer kept current").
				WithFix("restart the container")
)

// leaveFollower starts the keeper, whose follower keeps the copies current once this process has become the app.
func (c *call) leaveFollower(a *app) error {
	if err := c.dir.SaveHandover(a.handover(c.args)); err != nil {
		return err
	}
	c.dir.SaveWritten(rundir.Written{Versions: a.current.plan.Versions(), Digests: a.files.Written()})
	c.dir.Beat()
	self, err := os.Executable()
	if err == nil {
		message := c.log.line(errFollowerEnded.Message())
		err = resident.Keeper{Program: self, Environ: c.env.List(), Heartbeat: c.dir.Heartbeat(), Message: message}.Start()
	}
	if err != nil {
		return diag.Errorf(diag.AppNotStarted, "cannot start the process that keeps its files current: %v", err).
			WithFix("check the container's limits on memory and processes")
	}
	return nil
}

// follow is the follower. It reads no volume and calls nobody until the kubelet has updated one.
func follow(env []string) (exitCode int) {
	dir, _ := findRunDir()
	handover, found := dir.Handover()
	c, err := newCall(handover.Args, env)
	appRuns := func() bool {
		_, running := dir.Snapshot(0)
		return running
	}
	resident.BeginFollower(appRuns, func() {
		_ = os.Remove(dir.Heartbeat()) // status would notice anyway, later
		c.log.say(errKeeperEnded.Message())
	})
	if !found || err != nil || c.complete() != nil {
		return exitCannotResolve
	}

	a := c.newApp(dir)
	written := dir.TakeWritten()
	a.resume(c.mainInput(), handover)
	a.files.Resume(written.Digests)
	a.peers = c.joinPeers()
	// The app is not our child. An empty Child is never stopping, and without --on-change it gets no signal.
	r := &refresher{call: c, app: a, child: new(resident.Child), isFollower: true, volumes: written.Versions}
	r.run()
	return 0
}

// joinPeers returns nil for a container that restarts at a change, and so has no copy to change.
func (c *call) joinPeers() *mounts.Peers {
	if !c.hasDir || c.flags.OnChange == contract.Restart {
		return nil
	}
	peers, err := mounts.JoinPeers(c.dir.Peers(), c.flags.Container)
	if err != nil {
		c.log.say(diag.Warningf(diag.WriteFailed, "its files may change apart from those of the other containers: %v", err).Message())
		return nil
	}
	return peers
}

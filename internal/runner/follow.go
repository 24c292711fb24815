package runner

import (
	"os"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/runner/follower"
	"github.com/keyferry/keyferry/internal/runner/mounts"
	"github.com/keyferry/keyferry/internal/runner/pipeline"
	"github.com/keyferry/keyferry/internal/runner/rundir"
)

var (
	errFollowerEnded = diag.Warningf(diag.FollowerEnded, "the process that keeps its files current has ended, and is being started again")
	errKeeperEnded   = diag.Errorf(diag.FollowerEnded, "keyferry-keeper was killed, so its files are no longer kept current").
				WithFix("restart the container")
)

// leaveFollower has the copies kept current once this process has become the app.
func (c *call) leaveFollower(a app) error {
	if err := c.dir.SaveHandover(a.Handover(c.args)); err != nil {
		return err
	}
	c.dir.SaveWritten(rundir.Written{Versions: a.Current.Plan.Versions(), Digests: a.Files.Written()})
	c.dir.Beat()
	self, err := os.Executable()
	if err == nil {
		message := c.log.Line(errFollowerEnded.Message())
		err = follower.Keeper{Program: self, Environ: c.env.List(), Heartbeat: c.dir.Heartbeat(), Message: message}.Start()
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
	follower.Begin(appRuns, func() {
		_ = os.Remove(dir.Heartbeat()) // status would notice anyway, later
		c.log.Say(errKeeperEnded.Message())
	})
	if !found || err != nil || c.complete() != nil {
		return exitCannotResolve
	}

	p := &pipeline.Pipeline{Files: mounts.NewWriter(string(dir), dir.Ledger()), Records: dir}
	written := dir.TakeWritten()
	p.Resume(c.mainInput(), handover)
	p.Files.Resume(written.Digests)
	r := c.refresher(p)
	// If a save fails, the next follower only gives new tempfiles other names.
	r.Beat, r.Save = dir.Beat, func() { _ = dir.SaveHandover(p.Handover(c.args)) }
	r.Follow(written.Versions)
	return 0
}

// joinPeers returns nil for a container that restarts at a change, and so has no copy to change.
func (c *call) joinPeers() *mounts.Peers {
	if !c.hasDir || c.flags.OnChange == contract.Restart {
		return nil
	}
	peers, err := mounts.JoinPeers(c.dir.Peers(), c.flags.Container)
	if err != nil {
		c.log.Say(diag.Warningf(diag.WriteFailed, "its files may change apart from those of the other containers: %v", err).Message())
		return nil
	}
	return peers
}

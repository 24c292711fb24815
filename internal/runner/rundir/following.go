package rundir

import (
	"encoding/json"
	"os"
	"time"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/runner/rest"
)

const (
	handoverFile = "/handover"
	writtenFile  = "/written"
	failingFile  = "/failing"

	// maxSilence is several of the follower's polls, and more than it waits for its peers.
	maxSilence = 15 * time.Second
)

// A Handover is what a follower needs, beside the kept values, to go on from the start or from an earlier follower.
type Handover struct {
	Args     []string // of exec
	Process  int      // the app's
	Choices  resolve.Choices
	FileRows map[string][]string
}

// SaveHandover replaces the last one.
func (d Dir) SaveHandover(h Handover) error {
	text, _ := json.Marshal(h)
	return d.write(handoverFile, string(text), 0o600)
}

// Handover returns what SaveHandover last recorded.
func (d Dir) Handover() (h Handover, found bool) {
	err := json.Unmarshal([]byte(d.read(handoverFile)), &h)
	return h, err == nil
}

// Written is what the start or a follower has put into the copies and the destinations.
type Written struct {
	Versions []string // the kubelet's
	Digests  map[string][]byte
}

// SaveRest lets the next follower rest until the watch ends, and then go on from what is written.
// After an error, that follower starts work at once, and may write every file again.
func (d Dir) SaveRest(w Written, watch rest.Watch) error {
	text, _ := json.Marshal(w)
	if err := d.write(writtenFile, string(text), 0o600); err != nil {
		return err
	}
	return d.write(rest.WatchFile, watch.Encode(), 0o600)
}

// EndRest returns the record once. A follower that was killed may have left an update half done, so the next must not trust it.
func (d Dir) EndRest() (w Written) {
	_ = os.Remove(string(d) + rest.WatchFile)
	_ = json.Unmarshal([]byte(d.read(writtenFile)), &w) // there may be none
	_ = os.Remove(string(d) + writtenFile)
	return w
}

// Heartbeat returns the path of the file that Beat touches.
func (d Dir) Heartbeat() string { return string(d) + rest.HeartbeatFile }

// Beat records that the follower works.
func (d Dir) Beat() {
	if now := time.Now(); os.Chtimes(d.Heartbeat(), now, now) != nil {
		_ = d.write(rest.HeartbeatFile, "", 0o644) // without it, status fails
	}
}

// SetFailing records whether the last refresh failed.
func (d Dir) SetFailing(failing bool) {
	if failing {
		_ = d.write(failingFile, "", 0o644) // an empty file needs no space
	} else if d != "" {
		_ = os.Remove(string(d) + failingFile) // there may be none
	}
}

// CheckCurrent returns why the container's files are not being kept current, if they should be.
func (d Dir) CheckCurrent() error {
	const notCurrent = "the container's files are not being kept current: "
	_, noFollower := os.Stat(string(d) + handoverFile)
	if beat, err := os.Stat(d.Heartbeat()); noFollower == nil && (err != nil || time.Since(beat.ModTime()) > maxSilence) {
		return diag.Errorf(diag.FollowerEnded, notCurrent+"the process that does that is not running, or is held up").
			WithFix("if this lasts, check the Pod's limits on memory and processes, and restart the container")
	}
	if _, err := os.Stat(string(d) + failingFile); err == nil {
		return diag.Errorf(diag.RefreshFailed, notCurrent+"the last refresh failed")
	}
	return nil
}

package rundir

import (
	"encoding/json"
	"os"
	"time"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/resolve"
)

const (
	handoverFile  = "/handover"
	writtenFile   = "/written"
	heartbeatFile = "/heartbeat"
	failingFile   = "/failing"

	// maxSilence is several of the follower's polls, and more than it waits for its peers.
	maxSilence = 15 * time.Second
)

// A Handover is what a follower needs, beside the kept values, to go on from the start or from an earlier follower.
type Handover struct {
	Args     []string // of exec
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

// Written is what the start has put into the copies and the destinations.
type Written struct {
	Versions []string // the kubelet's
	Digests  map[string][]byte
}

// SaveWritten ignores an error, after which the follower writes every file again.
func (d Dir) SaveWritten(w Written) {
	text, _ := json.Marshal(w)
	_ = d.write(writtenFile, string(text), 0o600)
}

// TakeWritten returns the record once. A follower that was killed may have left an update half done, so the next must not trust it.
func (d Dir) TakeWritten() (w Written) {
	_ = json.Unmarshal([]byte(d.read(writtenFile)), &w) // there may be none
	_ = os.Remove(string(d) + writtenFile)
	return w
}

// Heartbeat returns the path of the file that Beat touches.
func (d Dir) Heartbeat() string { return string(d) + heartbeatFile }

// Beat records that the follower works.
func (d Dir) Beat() {
	if now := time.Now(); os.Chtimes(d.Heartbeat(), now, now) != nil {
		_ = d.write(heartbeatFile, "", 0o644) // without it, status fails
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

package mounts

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The kubelet changes a volume for all of a Pod's containers at once, and a reloader sidecar relies on that when it signals the app.
// Each container has a copy of its own, so their runners change the copies in rounds:
//
//  1. Each stages its copy, and waits until the others have.
//  2. At one agreed moment, each commits quietly.
//  3. Each waits until the others have, and then announces the change.
//
// A runner keeps its progress in a file of a shared directory, which is locked while it or its keeper lives.
// The runner that begins a round also changes a link there, the bell, which wakes the followers that rest.
// Another container can write there too, but can do no more than cause a round, or delay one by peerTimeout.

const (
	// peerTimeout outlasts a peer's poll, and a slow call to Google.
	peerTimeout = 6 * time.Second
	peerPoll    = 10 * time.Millisecond
	// commitDelay follows the last peer's arrival. It lets the others see that, so that all commit together.
	commitDelay = 5 * peerPoll
	// maxProgressBytes holds the versions of more volumes than a container has.
	maxProgressBytes = 16 << 10
	// The bell has a directory of its own, since the shared one is sticky, and any user must be able to replace it.
	bellDir  = ".bell"
	bellLink = bellDir + "/link"
)

// Peers are the runners of the containers that share a volume with ours. A nil Peers has none.
type Peers struct {
	dir, name string
	file      *os.File
	round     int64 // the last that we took part in
}

// progress is what one runner has done.
type progress struct {
	round     int64
	committed bool
	arrived   int64    // in Unix nanoseconds
	volumes   []string // the kubelet's versions of those that it changes
}

// JoinPeers returns nil if the container has no such directory.
func JoinPeers(dir, container string) (*Peers, error) {
	if !isDir(dir) {
		return nil, nil
	}
	if bell := filepath.Join(dir, bellDir); os.Mkdir(bell, 0o700) == nil {
		_ = os.Chmod(bell, 0o777) //nolint:gosec // it is ours, and is for all of the Pod's users
	}
	file, err := os.CreateTemp(dir, temporaryPrefix)
	if err != nil {
		return nil, err
	}
	p := &Peers{dir: dir, name: container, file: file}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, err
	}
	p.publish(progress{committed: true})
	_ = file.Chmod(0o644) // the file is ours
	return p, renameStaged(file.Name(), filepath.Join(dir, container))
}

// ResumePeers goes on from another process's Peers, given its File. It returns nil if that process had none.
func ResumePeers(dir, container string, inherit func() *os.File) *Peers {
	last, joined := readProgress(filepath.Join(dir, container))
	if !joined {
		return nil
	}
	p := &Peers{dir: dir, name: container, file: inherit(), round: last.round}
	p.publish(progress{round: p.round, committed: true}) // that process may have been killed in a round
	return p
}

// File returns the file that must stay open for the peers to count on this container.
func (p *Peers) File() *os.File {
	if p == nil {
		return nil
	}
	return p.file
}

// Bell returns a link that changes when a peer begins a round, and its target now.
func (p *Peers) Bell() (path, target string) {
	path = filepath.Join(p.dir, bellLink)
	target, _ = os.Readlink(path) // there is none before the first round
	return path, target
}

// ring changes the bell. If it cannot, a peer that rests is waited for until the timeout.
func (p *Peers) ring() {
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		return
	}
	defer root.Close()
	target := rand.Text()
	if staged := filepath.Join(bellDir, target); root.Symlink(target, staged) == nil {
		_ = root.Rename(staged, bellLink)
	}
}

// Waiting reports whether a peer has begun a round that we have not joined, and returns the volumes that it changes.
func (p *Peers) Waiting() (volumes []string, found bool) {
	for _, peer := range p.others() {
		if p.isWaiting(peer) {
			volumes, found = append(volumes, peer.volumes...), true
		}
	}
	return volumes, found
}

func (p *Peers) isWaiting(peer progress) bool { return !peer.committed && peer.round > p.round }

// Together calls commit as the peers do theirs, and returns once they have. It begins a round if it changes a volume and none has begun.
func (p *Peers) Together(volumes []string, commit func()) {
	others := p.others()
	joins := slices.ContainsFunc(others, p.isWaiting)
	if !joins && (len(volumes) == 0 || len(others) == 0) {
		commit()
		return
	}
	for _, peer := range others {
		p.round = max(p.round, peer.round)
	}
	if !joins {
		p.round++
	}

	own := progress{round: p.round, arrived: time.Now().UnixNano(), volumes: volumes}
	p.publish(own)
	if !joins {
		p.ring()
	}
	deadline, last := time.Now().Add(peerTimeout), own.arrived
	for _, peer := range p.await(deadline, func(peer progress) bool { return peer.round < p.round }) {
		last = max(last, peer.arrived)
	}
	time.Sleep(min(time.Until(time.Unix(0, last).Add(commitDelay)), commitDelay))
	commit()
	own.committed = true
	p.publish(own)
	p.await(time.Now().Add(peerTimeout), func(peer progress) bool { return peer.round == p.round && !peer.committed })
}

// await returns the peers' progress once none is behind, or at the deadline.
func (p *Peers) await(deadline time.Time, isBehind func(progress) bool) []progress {
	for {
		others := p.others()
		if !slices.ContainsFunc(others, isBehind) || time.Now().After(deadline) {
			return others
		}
		time.Sleep(peerPoll)
	}
}

// publish writes one line over the last. If it cannot, the peers wait for their timeout.
func (p *Peers) publish(own progress) {
	line := fmt.Sprintln(own.round, own.committed, own.arrived, strings.Join(own.volumes, "/")+"/")
	_, _ = p.file.WriteAt([]byte(line), 0)
}

// others returns the progress of each peer that lives.
func (p *Peers) others() (all []progress) {
	if p == nil {
		return nil
	}
	entries, _ := os.ReadDir(p.dir)
	for _, entry := range entries {
		if entry.Name() == p.name || strings.HasPrefix(entry.Name(), temporaryPrefix) {
			continue
		}
		if peer, lives := readProgress(filepath.Join(p.dir, entry.Name())); lives {
			all = append(all, peer)
		}
	}
	return all
}

func readProgress(path string) (peer progress, lives bool) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0) //nolint:gosec // see the flags
	if err != nil {
		return peer, false
	}
	defer file.Close()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		return peer, false
	}
	var volumes string
	_, _ = fmt.Fscanln(bufio.NewReader(io.LimitReader(file, maxProgressBytes)), &peer.round, &peer.committed, &peer.arrived, &volumes)
	peer.volumes = strings.Split(volumes, "/")
	return peer, true
}

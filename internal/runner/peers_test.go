package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/runner/rest"
)

// A sharing is two containers of one Pod that mount the same volume.
type sharing struct {
	app, sidecar         *started
	appCopy, sidecarCopy string
	ownCopy              string // of a second volume, which only the app mounts
}

func newSharing(t *testing.T, files map[string]string, appFlags, sidecarFlags []string) sharing {
	app := newContainer(t).installed().current()
	app.google.Set("p/s", "1")
	s := sharing{appCopy: app.mount("/conf", files)}
	check(t, os.Mkdir(app.dir+contract.PeersDir, 0o700))

	sidecar := &container{T: t, google: app.google, binary: binary, dir: t.TempDir(), env: app.env, flags: slices.Clone(app.flags)}
	sidecar.installed().write("termination-log", "")
	s.sidecarCopy = filepath.Join(sidecar.dir, contract.RunDir, contract.CopyName(0))
	check(t, errors.Join(os.Mkdir(s.sidecarCopy, 0o700), os.Symlink(app.dir+contract.OriginalsDir, sidecar.dir+contract.OriginalsDir)))

	s.ownCopy = app.mount("/own", map[string]string{"key": "first"})
	s.app = app.with(appFlags...).start("sh", "-c", watcher)
	s.app.awaitLog("up")
	time.Sleep(rest.Poll / 2) // so that the two poll half a period apart
	s.sidecar = sidecar.with("--container=sidecar").with(sidecarFlags...).start("sh", "-c", watcher)
	s.sidecar.awaitLog("up")
	t.Cleanup(func() { _ = errors.Join(s.app.cmd.Wait(), s.sidecar.cmd.Wait()) })
	s.app.await("both to join", func() bool {
		peers, _ := filepath.Glob(app.dir + contract.PeersDir + "/[sw]*")
		return len(peers) == 2
	})
	return s
}

// reload does what a reloader does. It returns what the other container has at the moment that ..data changes in this one.
func (s sharing) reload(change func(), watched, other string) string {
	before, _ := os.Readlink(watched + "/..data")
	change()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Microsecond) {
		if now, _ := os.Readlink(watched + "/..data"); now != before {
			names, _ := filepath.Glob(other + "/[a-z]*")
			for i, name := range names {
				names[i] = filepath.Base(name) + "=" + s.app.read(name)
			}
			return fmt.Sprint(names)
		}
	}
	return "no reload"
}

func TestSharedVolumeChangesForAllBeforeAnyIsTold(t *testing.T) {
	s := newSharing(t, map[string]string{"key": "sm://p/s", "old": "0"}, nil, nil)
	for round, copies := range [][2]string{{s.sidecarCopy, s.appCopy}, {s.appCopy, s.sidecarCopy}} {
		name := fmt.Sprint("new", round)
		got := s.reload(func() { s.app.update(map[string]string{"key": name + " sm://p/s", name: "text"}) }, copies[0], copies[1])
		if want := fmt.Sprintf("[key=%s 1 %[1]s=text]", name); got != want {
			t.Errorf("told of %s, the reloader found %s", want, got)
		}
		s.app.await("the old versions to go", func() bool {
			versions, _ := filepath.Glob(copies[1] + "/..2*")
			return len(versions) == 1
		})
	}
}

func TestEditOfAnUnsharedVolumeCostsAPeerNoCall(t *testing.T) {
	s := newSharing(t, map[string]string{"key": "sm://p/s"}, nil, []string{"--refresh=1h"})
	before := len(s.app.google.Calls())
	s.app.updateVolume(1, map[string]string{"key": "second"})
	s.app.awaitFile(s.ownCopy+"/key", "second")
	if calls := len(s.app.google.Calls()) - before; calls != 0 {
		t.Errorf("the edit led to %d calls", calls)
	}
}

// The sidecar's own volume is as it was, so only the bell can wake it. It would otherwise be waited for until the timeout.
func TestRestingPeerJoinsARound(t *testing.T) {
	s := newSharing(t, map[string]string{"key": "text"}, nil, nil)
	for round := range 2 {
		s.sidecar.awaitRest()
		s.app.updateVolume(1, map[string]string{"key": fmt.Sprint(round)})
		s.app.awaitFile(s.ownCopy+"/key", fmt.Sprint(round))
		if progress := s.app.read(s.app.dir + contract.PeersDir + "/sidecar"); !strings.HasPrefix(progress, fmt.Sprint(round+1, " ")) {
			t.Errorf("in round %d, the sidecar is at %q", round+1, progress)
		}
	}
}

func TestRotationChangesASharedVolumeForAll(t *testing.T) {
	s := newSharing(t, map[string]string{"key": "sm://p/s"}, []string{"--refresh=1h"}, []string{"--refresh=50ms"})
	if got := s.reload(func() { s.app.google.Set("p/s", "1", "2") }, s.sidecarCopy, s.appCopy); got != "[key=2]" {
		t.Errorf("the reloader found %s", got)
	}
}

func TestReloaderIsToldAgainOnceALatePeerHasChanged(t *testing.T) {
	s := newSharing(t, map[string]string{"key": "first"}, nil, nil)
	follower := s.app.follower()
	check(t, syscall.Kill(follower, syscall.SIGSTOP))
	if got := s.reload(func() { s.app.update(map[string]string{"key": "second"}) }, s.sidecarCopy, s.appCopy); got != "[key=first]" {
		t.Errorf("the sidecar must not wait for ever, and found %s", got)
	}
	if got := s.reload(func() { check(t, syscall.Kill(follower, syscall.SIGKILL)) }, s.sidecarCopy, s.appCopy); got != "[key=second]" {
		t.Errorf("the reloader found %s", got)
	}
}

package runner

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/testing/fakegoogle"
	"github.com/keyferry/keyferry/internal/testing/podtest"
)

// smallVolume returns a tmpfs that can be filled. It is mounted in namespaces of its own, so the test needs no privilege.
func smallVolume(t *testing.T) string {
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `mount -t tmpfs -o size=512k tmpfs "$0" && echo && exec sleep 3600`, dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	mounted, err := cmd.StdoutPipe()
	check(t, err)
	if err = cmd.Start(); err == nil {
		t.Cleanup(func() { _ = cmd.Wait() })
		_, err = mounted.Read(make([]byte, 1))
	}
	if err != nil {
		t.Skip("this host lets no user namespace mount a tmpfs: ", err)
	}
	return fmt.Sprint("/proc/", cmd.Process.Pid, "/root", dir)
}

// missing stands for a file that is not there.
const missing = "(missing)"

// A life is one container and its store, through any faults. Each of two JSON secrets has a key, and sometimes an optional one.
type life struct {
	*container
	random *rand.Rand
	app    *started // nil while the container is not running

	files    map[string]lifeFile
	versions map[string][]map[string]string // by secret
	denied   map[string]bool
	down     bool
	filler   string
	// kept says what a start must do while the store is down. It is unknown where a full disk or a race decides.
	kept  keptState
	steps []string
}

type keptState int

const (
	unknown keptState = iota
	allKept
	erased
)

type lifeFile struct{ secret, key string }

func newLife(t *testing.T, seed uint64) *life {
	l := &life{container: newContainer(t, "KEYFERRY_TIMEOUT=1s").installed().current(), random: rand.New(rand.NewPCG(seed, 0))}
	l.files, l.versions, l.denied = map[string]lifeFile{}, map[string][]map[string]string{}, map[string]bool{}
	memory := smallVolume(t)
	l.filler = memory + "/filler"
	check(t, errors.Join(os.Mkdir(memory+"/run", 0o700), os.Remove(l.dir+contract.RunDir), os.Symlink(memory+"/run", l.dir+contract.RunDir)))

	for _, secret := range []string{"a", "b"} {
		l.rotate(secret)
		keys := map[string]string{"key": "sm://p/" + secret + "?key=key", "extra": "sm://p/" + secret + "?key=extra&optional=true"}
		volume := l.mount("/"+secret, keys)
		l.files[l.mountFile("/etc/"+secret, "key", keys["key"])] = lifeFile{secret, "key"}
		original, subPath := l.nextCopy(contract.Copy{MountPath: "/sub/" + secret, SubPath: "dir"})
		check(t, errors.Join(os.MkdirAll(original, 0o755), os.MkdirAll(subPath, 0o755)))
		for key, ref := range keys {
			check(t, os.WriteFile(original+"/"+key, []byte(ref), 0o644))
			l.files[volume+"/"+key], l.files[subPath+"/"+key] = lifeFile{secret, key}, lifeFile{secret, key}
			destination := map[string]string{"a": l.dir, "b": memory}[secret] + "/out/" + key
			l.env, l.files[destination] = append(l.env, secret+key+"="+ref+"&destination="+destination), lifeFile{secret, key}
		}
	}
	return l
}

// rotate adds a version, whose values may be shorter than a page or longer.
func (l *life) rotate(secret string) {
	value := func() string {
		return marker + strings.Repeat(fmt.Sprint(secret, len(l.versions[secret])), 1+l.random.IntN(2)*l.random.IntN(5000))
	}
	version := map[string]string{"key": value()}
	if l.random.IntN(3) > 0 {
		version["extra"] = value()
	}
	l.versions[secret] = append(l.versions[secret], version)
	l.store(secret)
}

func (l *life) store(secret string) {
	stored := fakegoogle.Secret{Denied: l.denied[secret]}
	for _, version := range l.versions[secret] {
		stored.Versions = append(stored.Versions, string(podtest.JSON(version)))
	}
	l.google.Put("p/"+secret, stored)
}

// holds reports whether a file is as in one of the versions.
func (l *life) holds(path string, versions []map[string]string) bool {
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		content = []byte(missing)
	}
	return slices.ContainsFunc(versions, func(version map[string]string) bool {
		want, has := version[l.files[path].key]
		return string(content) == want && has || string(content) == missing && !has
	})
}

func (l *life) isCurrent(path string) bool {
	versions := l.versions[l.files[path].secret]
	return l.holds(path, versions[len(versions)-1:])
}

func (l *life) isFull() bool {
	_, err := os.Stat(l.filler)
	return err == nil
}

// begin starts the container. Without a fault that explains it, the start must not be refused.
func (l *life) begin() {
	p := l.with("--refresh=20ms").start("sh", "-c", watcher)
	p.await("the start or its refusal", func() bool {
		return strings.Contains(p.stderr.String(), "up\n") || strings.Contains(p.stderr.String(), "not started")
	})
	isDenied := !l.down && (l.denied["a"] || l.denied["b"])
	if strings.Contains(p.stderr.String(), "up\n") {
		if l.app = p; isDenied || l.down && l.kept == erased {
			l.Fatalf("it started with a secret that was denied, after %q", l.steps)
		}
		if !l.isFull() && !l.denied["a"] && !l.denied["b"] {
			l.kept = allKept
		} else {
			l.kept = unknown
		}
		return
	}
	if _, stderr := p.wait(exitCannotResolve); !isDenied && !l.isFull() && (!l.down || l.kept == allKept) {
		l.Fatalf("after %q: %s", l.steps, stderr)
	}
	if isDenied {
		l.kept = erased
	} else if !l.down {
		l.kept = unknown
	}
}

// end ends the container, if it runs. As at a container's end, the app does not outlive the runner.
func (l *life) end(signal syscall.Signal) {
	if l.app == nil {
		return
	}
	check(l.T, l.app.cmd.Process.Signal(signal))
	if signal == syscall.SIGKILL {
		l.app.wait(-1)
	} else {
		l.app.wait(7)
		l.wantNothingStaged()
	}
	l.app = nil
}

func (l *life) wantNothingStaged() {
	for path := range l.files {
		if left, _ := filepath.Glob(filepath.Dir(path) + "/.keyferry-*"); left != nil && filepath.Base(filepath.Dir(path)) == "out" {
			l.Fatalf("%q is left, after %q", left, l.steps)
		}
	}
}

func (l *life) step() {
	secret := []string{"a", "b"}[l.random.IntN(2)]
	actions := map[string]func(){
		"rotate":       func() { l.rotate(secret) },
		"rotate again": func() { l.rotate(secret) },
		"deny or grant": func() {
			l.denied[secret] = !l.denied[secret] && l.random.IntN(2) == 0
			if l.store(secret); l.app != nil && l.denied[secret] {
				l.kept = unknown // a refresh may hear of it
			}
		},
		"outage or its end": func() {
			if l.down = !l.down; l.down {
				l.goDown()
			} else {
				l.google.SetFault(nil)
			}
		},
		"fill or empty": func() {
			if os.Remove(l.filler) != nil && !errors.Is(os.WriteFile(l.filler, make([]byte, 1<<20), 0o600), syscall.ENOSPC) {
				l.Fatal("the volume is not full")
			}
			if l.kept == allKept {
				l.kept = unknown
			}
		},
		"kill":   func() { l.end(syscall.SIGKILL) },
		"stop":   func() { l.end(syscall.SIGTERM) },
		"settle": l.settle,
	}
	name := slices.Sorted(maps.Keys(actions))[l.random.IntN(len(actions))]
	l.steps = append(l.steps, name+" "+secret)
	if actions[name](); l.app == nil && l.random.IntN(3) > 0 {
		l.begin()
	}
}

// settle waits for a running app's files to be current, except those that a fault holds back.
func (l *life) settle() {
	if l.app == nil {
		return
	}
	l.app.settle("a")
	for path, f := range l.files {
		if !l.down && !l.isFull() && !l.denied[f.secret] {
			l.app.await(fmt.Sprintf("%s to be current after %q", path, l.steps), func() bool { return l.isCurrent(path) })
		}
	}
}

func TestLifeOfAContainer(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			l := newLife(t, seed)
			l.begin()
			for range 60 {
				if l.step(); l.app == nil {
					continue
				}
				for path, f := range l.files {
					// A single file is written in place, so one read may fall within a write. It must not stay torn.
					if !l.holds(path, l.versions[f.secret]) {
						if l.app.settle(f.secret); !l.holds(path, l.versions[f.secret]) {
							t.Fatalf("%s is no version of its secret, after %q:\n%s", path, l.steps, &l.app.stderr)
						}
					}
				}
			}

			l.down, l.denied = false, nil
			l.google.SetFault(nil)
			_ = os.Remove(l.filler)
			l.store("a")
			l.store("b")
			if l.app == nil {
				l.begin()
			}
			l.settle()
			l.end(syscall.SIGTERM)
		})
	}
}

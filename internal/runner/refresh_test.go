package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/testing/fakegoogle"
)

// watcher is an app that shows the file $KEY at each SIGHUP, and exits with 7 at SIGTERM.
const watcher = `trap 'echo "hup $(cat "${KEY:-/dev/null}")"; echo hupped >&2' HUP; trap 'exit 7' TERM; echo up >&2; while :; do ` + nap +
	`; done`

// refreshing starts watcher under a runner that refreshes all the time.
func (c *container) refreshing(flags ...string) *started {
	c.Helper()
	p := c.with("--container=web", "--refresh=20ms").with(flags...).start("sh", "-c", watcher)
	p.awaitLog("up\n")
	return p
}

func (c *container) reads(secret string) int {
	return len(slices.DeleteFunc(c.google.Calls(), func(call string) bool { return !strings.Contains(call, "/secrets/"+secret+"/") }))
}

// settle returns once a refresh that began after the call has ended.
func (p *started) settle(secret string) {
	p.Helper()
	want := p.reads(secret) + 3
	p.await("more refreshes", func() bool { return p.reads(secret) >= want })
}

// stop ends watcher.
func (p *started) stop() (stdout, stderr string) {
	p.Helper()
	check(p.T, p.cmd.Process.Signal(syscall.SIGTERM))
	return p.wait(7)
}

func (c *container) status() string {
	out, _ := exec.Command(c.binary, "status").CombinedOutput()
	return strings.Join(strings.Fields(string(out)), " ")
}

func wantCount(t *testing.T, text string, counts map[string]int) {
	t.Helper()
	for phrase, want := range counts {
		if got := strings.Count(text, phrase); got != want {
			t.Errorf("%q is there %d times; want %d:\n%s", phrase, got, want, text)
		}
	}
}

func TestEveryKindOfFileFollowsItsSecret(t *testing.T) {
	const first, second = marker + "-a-longer-first", marker + "-2"
	c := newContainer(t, "KEY=sm://p/s?destination=tempfile", "NAMED=sm://p/s?destination=named").installed()
	c.env = append(c.env, "DB_FILE="+c.write("mounted", "sm://p/s"))
	c.google.Set("p/s", first)
	volume := c.mount("/conf", map[string]string{"a/key": "sm://p/s", "plain": "text"})
	mounted, err := os.Open(c.mountFile("/etc/key", "key", "sm://p/s")) // as a bind mount does, this holds on to the inode
	check(t, err)
	defer mounted.Close()
	p := c.refreshing("--on-change=SIGHUP")
	before := c.with("--reuse").start().appEnv()

	c.google.Set("p/s", first, second)
	p.awaitLog("hupped")
	probe := c.with("--reuse").start().appEnv()
	for _, path := range []string{before["KEY"], before["DB_FILE"], c.dir + "/named", volume + "/a/key",
		fmt.Sprint("/proc/self/fd/", mounted.Fd())} {
		if got := c.read(path); got != second {
			t.Errorf("%s has %q", path, got)
		}
	}
	if probe["KEY"] != before["KEY"] || probe["DB_FILE"] != before["DB_FILE"] || c.read(volume+"/plain") != "text" {
		t.Errorf("a probe got %q, and now gets %q", before, probe)
	}

	c.google.Set("p/s", first, second, second)
	p.awaitLog("from version 2 to 3")
	p.settle("s")
	stdout, stderr := p.stop()
	if stdout != "hup "+second+"\n" {
		t.Errorf("want one signal, after the files; the app printed %q", stdout)
	}
	wantCount(t, stderr, map[string]int{"sm://p/s changed from version 1 to 2": 1, "restart-needed": 0})
}

func TestReaderSeesOneVersionOfAVolume(t *testing.T) {
	c := newContainer(t).installed()
	versions := []string{"0"}
	c.google.Set("p/s", versions...)
	padding := strings.Repeat("#\n", 50_000)
	volume := c.mount("/conf", map[string]string{"a": padding + "sm://p/s\n", "b": padding + "sm://p/s\n"})
	p := c.refreshing()
	for len(versions) < 10 {
		dataDir, err := os.Readlink(volume + "/..data")
		check(t, err)
		a, errA := os.ReadFile(filepath.Join(volume, dataDir, "a"))
		b, errB := os.ReadFile(filepath.Join(volume, dataDir, "b"))
		if now, _ := os.Readlink(volume + "/..data"); now == dataDir &&
			(errA != nil || errB != nil || string(a) != string(b) || len(a) != len(padding)+2) {
			t.Fatalf("the files have %d and %d bytes: %v, %v", len(a), len(b), errA, errB)
		}
		if strings.HasSuffix(string(a), versions[len(versions)-1]+"\n") {
			versions = append(versions, fmt.Sprint(len(versions)))
			c.google.Set("p/s", versions...)
		}
	}
	p.await("the old directories to go", func() bool {
		dirs, _ := filepath.Glob(volume + "/..2*")
		return len(dirs) == 1
	})
	p.stop()
}

func TestKubeletsUpdateIsFollowed(t *testing.T) {
	c := newContainer(t).installed()
	c.google.Set("p/s", marker)
	volume := c.mount("/conf", map[string]string{"gone": "text", "key": "text"})
	c.env = append(c.env, "KEY="+volume+"/key")
	p := c.refreshing("--refresh=1h", "--on-change=HUP")

	c.update(map[string]string{"key": "x/sm://p/s@y", "new": ""})
	p.awaitLog("[refresh-failed]: /conf/key:1: text looks like a reference")
	if got := c.read(volume + "/key"); got != "text" {
		t.Errorf("a bad update gave %q", got)
	}
	c.update(map[string]string{"key": "sm://p/s", "new": ""})
	p.awaitLog("hupped")
	names, _ := filepath.Glob(volume + "/[a-z]*")
	if stdout, _ := p.stop(); stdout != "hup "+marker+"\n" || !slices.Equal(names, []string{volume + "/key", volume + "/new"}) {
		t.Errorf("the app printed %q, and has %q", stdout, names)
	}
}

func TestWhichVersionsAreFollowed(t *testing.T) {
	c := newContainer(t, "A=sm://p/pinned?destination=pinned#1", "B=sm://p/latest?destination=latest",
		"C=sm://p/alias?destination=alias#live", "D=pm://p/config?destination=config#v1")
	c.google.PutParameter("p/config", fakegoogle.ParameterVersion{ID: "v1", Rendered: "1"})
	c.google.Set("p/pinned", "1")
	c.google.Set("p/latest", "1", "2")
	c.google.Put("p/alias", fakegoogle.Secret{Versions: []string{"1", "2"}, Aliases: map[string]int{"live": 2}})
	p := c.refreshing()

	c.google.Set("p/latest", "1") // a replica that lags
	c.google.Put("p/alias", fakegoogle.Secret{Versions: []string{"1", "2"}, Aliases: map[string]int{"live": 1}})
	c.google.PutParameter("p/config", fakegoogle.ParameterVersion{ID: "v1", Rendered: "2"}) // it names a secret's latest
	p.awaitFile(c.dir+"/config", "2")
	p.settle("latest")
	p.stop()
	if latest, alias := c.read(c.dir+"/latest"), c.read(c.dir+"/alias"); latest != "2" || alias != "1" || c.reads("pinned") != 1 {
		t.Errorf("latest is %s and the alias %s; the pinned version was read %d times", latest, alias, c.reads("pinned"))
	}
}

func TestFailingSecretBlocksOnlyWhatHoldsIt(t *testing.T) {
	const good = `{"key": "` + marker + `"}`
	fault := func(err error) func(*fakegoogle.Server) {
		return func(google *fakegoogle.Server) {
			google.SetFault(func(_ context.Context, resource string) error {
				if strings.Contains(resource, "/secrets/s/") {
					return err
				}
				return nil
			})
		}
	}
	for code, spoil := range map[string]func(*fakegoogle.Server){
		"store-unreachable":  fault(status.Error(codes.Unavailable, "down")),
		"secret-denied":      fault(fakegoogle.Denial(fakegoogle.IAMDenied)),
		"secret-disabled":    fault(status.Error(codes.NotFound, "deleted")),
		"secret-wrong-shape": func(google *fakegoogle.Server) { google.Set("p/s", good, marker) },
		"value-unsafe":       func(google *fakegoogle.Server) { google.Set("p/s", good, `{"key": "`+marker+` x"}`) },
	} {
		for _, action := range []string{"SIGHUP", "restart"} {
			t.Run(code+" with "+action, func(t *testing.T) {
				c := newContainer(t, "KEY=sm://p/other?destination=other", "WHOLE=sm://p/s?destination=whole").installed()
				c.google.Set("p/s", good)
				c.google.Set("p/other", "1")
				volume := c.mount("/conf", map[string]string{"a": "pass $(sm://p/s?key=key&optional=true)", "b": "sm://p/other"})
				beside := c.mount("/other", map[string]string{"b": "sm://p/other"})
				p := c.refreshing("--on-change=" + action)

				spoil(c.google)
				p.awaitLog("[refresh-failed]")
				c.google.Set("p/other", "1", "2")
				p.settle("other")
				other := map[string]string{"SIGHUP": "2", "restart": "1"}[action] // a restart would be refused, so it waits
				for path, want := range map[string]string{
					volume + "/a": "pass " + marker, volume + "/b": "1", c.dir + "/whole": good, c.dir + "/other": other, beside + "/b": other,
				} {
					if got := c.read(path); got != want {
						t.Errorf("%s has %q; want %q", path, got, want)
					}
				}
				wantCount(t, c.status(), map[string]int{"failed: /conf/a:1": 1, "/conf/b:1 sm://p/other 1": 1, "/other/b:1 sm://p/other " + other: 1})
				wantCount(t, p.stderr.String(), map[string]int{"[refresh-failed]": 1, "[" + code + "]": 1})

				c.google.Set("p/s", good)
				c.google.SetFault(nil)
				if action == "restart" {
					p.wait(7)
					return
				}
				p.awaitLog("refreshes work again")
				p.awaitFile(volume+"/b", "2")
				p.stop()
			})
		}
	}
}

func TestChangedVariableIsLoggedOnce(t *testing.T) {
	c := newContainer(t, "DB=sm://p/s", "ALL=sm://p/json?fields=all", "FILE=sm://p/s?destination=tempfile").installed()
	c.google.Set("p/s", "1")
	c.google.Set("p/json", `{}`)
	p := c.refreshing()
	c.google.Set("p/s", "1", "2")
	p.awaitLog("keeps its old DB until")
	c.google.Set("p/json", `{}`, `{"`+strings.ReplaceAll(marker, "-", "_")+`": "x"}`)
	p.awaitLog("keeps its old fields until")
	p.settle("s")

	c.with("--reuse").start().wantEnv(map[string]string{"DB": "1"})
	wantCount(t, c.status(), map[string]int{"DB sm://p/s 1 (2 after a restart)": 1, "FILE sm://p/s 2 ": 1, "succeeded": 1})
	_, stderr := p.stop()
	wantCount(t, stderr, map[string]int{"[restart-needed]": 2})
}

func TestRestart(t *testing.T) {
	for name, test := range map[string]struct {
		flags    []string
		exitCode int
	}{
		"gracefully":           {nil, 7},
		"with its own signal":  {[]string{"--stop-signal=SIGUSR1"}, 128 + int(syscall.SIGUSR1)},
		"if it will not leave": {[]string{"--stop-signal=SIGHUP", "--grace=50ms"}, 128 + int(syscall.SIGKILL)},
	} {
		t.Run(name, func(t *testing.T) {
			c := newContainer(t, "DB=sm://p/s")
			c.google.Set("p/s", "same")
			p := c.refreshing(append(test.flags, "--on-change=restart")...)
			c.google.Set("p/s", "same", "same")
			p.awaitLog("from version 1 to 2")
			p.settle("s")
			c.google.Set("p/s", "same", "same", marker)
			p.wait(test.exitCode)
			wantCount(t, c.read(c.dir+"/termination-log"), map[string]int{"restarts with its new secrets": 1})
		})
	}
}

func TestStatusWithoutRefresh(t *testing.T) {
	c := newContainer(t, "DB=sm://shop-prod/db", "ABSENT=sm://p/absent?optional=true").installed()
	wantCount(t, c.status(), map[string]int{"no wrapped app is running here": 1})
	defer c.startApp()()
	if got := c.status(); got != "PLACE SECRET VERSION ABSENT sm://p/absent none DB sm://shop-prod/db 1" {
		t.Error(got)
	}
}

func TestStartingOrDrainingAppIsLeftAlone(t *testing.T) {
	const script = `echo up >&2; until [ -e ready ]; do ` + nap + `; done
trap 'echo hupped >&2' HUP; trap 'trap - HUP TERM; echo draining >&2' TERM; echo ready >&2; until [ -e drained ]; do ` + nap + `; done`
	for _, action := range []string{"SIGHUP", "restart"} {
		t.Run(action, func(t *testing.T) {
			c := newContainer(t, "KEY=sm://p/s?destination=key").installed()
			c.google.Set("p/s", "1")
			p := c.with("--refresh=20ms", "--on-change="+action).start("sh", "-c", script)
			if p.awaitLog("up"); action == "SIGHUP" {
				c.google.Set("p/s", "1", "2")
				p.awaitLog("sending SIGHUP")
				p.settle("s")
				c.write("ready", "")
				p.awaitLog("hupped")
			}
			c.write("ready", "")
			p.awaitLog("ready")
			check(t, p.cmd.Process.Signal(syscall.SIGTERM))
			p.awaitLog("draining")
			c.google.Set("p/s", "1", "2", "3")
			p.settle("s")
			c.write("drained", "")
			p.wait(0)
		})
	}
}

func TestWhatTheAppDoesToItsFilesIsKept(t *testing.T) {
	c := newContainer(t, "A=sm://p/s?destination=a", "B=sm://p/s?destination=b", "DB_FILE=mounted")
	c.write("mounted", "sm://p/s")
	c.google.Set("p/s", "1")
	p := c.refreshing()
	owner := os.Getuid()
	if owner == 0 {
		owner = 65534
	}
	check(t, errors.Join(os.Chown(c.dir+"/a", owner, -1), os.Chmod(c.dir+"/a", 0o440), os.Remove(c.dir+"/mounted"), os.Remove(c.dir+"/b"),
		os.Mkdir(c.dir+"/b", 0o700)))

	c.google.Set("p/s", "1", "2")
	p.awaitLog("[write-failed]")
	if got := c.read(c.dir + "/a"); got != "1" {
		t.Errorf("a failed refresh wrote %q", got)
	}
	check(t, os.Remove(c.dir+"/b"))
	p.awaitLog("work again")
	_, stderr := p.stop()
	wantCount(t, stderr, map[string]int{"[restart-needed]": 0})
	info, err := os.Stat(c.dir + "/a")
	check(t, err)
	left, _ := filepath.Glob(c.dir + "/.keyferry-*")
	if uid := info.Sys().(*syscall.Stat_t).Uid; int(uid) != owner || info.Mode() != 0o440 || c.read(c.dir+"/a") != "2" || left != nil {
		t.Errorf("the file has owner %d and mode %s; beside it are %q", uid, info.Mode(), left)
	}
}

// The entrypoint has made the file, and handed it over, before there was a secret for it.
func TestLateSecretKeepsTheModeOfItsFile(t *testing.T) {
	c := newContainer(t, "A=sm://p/late?destination=late&optional=true", "B=sm://p/s?destination=early")
	c.google.Set("p/s", "1")
	check(t, os.Chmod(c.write("early", "from the image"), 0o644))
	p := c.refreshing()
	check(t, os.Chmod(c.write("late", ""), 0o640))

	c.google.Set("p/late", "1")
	p.awaitLog("from version none to 1")
	p.stop()
	for name, want := range map[string]os.FileMode{"early": 0o600, "late": 0o640} {
		info, err := os.Stat(filepath.Join(c.dir, name))
		check(t, err)
		if got := c.read(filepath.Join(c.dir, name)); got != "1" || info.Mode() != want {
			t.Errorf("%s has %q and mode %s; want %s", name, got, info.Mode(), want)
		}
	}
}

func TestRemovedOptionalKeyIsRemovedEverywhere(t *testing.T) {
	const ref = "sm://p/s?key=key&optional=true"
	for _, when := range []string{"while it runs", "between two starts"} {
		t.Run(when, func(t *testing.T) {
			c := newContainer(t, "A="+ref+"&destination=named", "B=sm://p/never?optional=true&destination=default").installed()
			c.google.Set("p/s", `{"key": "`+marker+`"}`)
			c.write("default", "the image's")
			original, target := c.nextCopy(contract.Copy{MountPath: "/conf", SubPath: "dir"})
			check(t, errors.Join(os.MkdirAll(original, 0o755), os.MkdirAll(target, 0o755), os.WriteFile(original+"/key", []byte(ref), 0o644)))
			p := c.refreshing()
			if got := c.read(c.dir+"/named") + c.read(target+"/key"); got != marker+marker {
				t.Fatalf("the files have %q", got)
			}
			if when == "between two starts" {
				p.stop()
			}
			c.google.Set("p/s", "", `{}`)
			if when == "between two starts" {
				p = c.refreshing()
			}
			p.settle("s")
			p.stop()
			for _, path := range []string{c.dir + "/named", target + "/key"} {
				if _, err := os.Lstat(path); err == nil {
					t.Errorf("%s is still there", path)
				}
			}
			c.read(c.dir + "/default")
		})
	}
}

// An app may watch a plain file, or hold a lock on it.
func TestRefreshLeavesThePlainFilesOfASubPathAlone(t *testing.T) {
	c := newContainer(t).installed()
	c.google.Set("p/s", "1")
	original, target := c.nextCopy(contract.Copy{MountPath: "/conf", SubPath: "dir"})
	check(t, errors.Join(os.MkdirAll(original, 0o755), os.MkdirAll(target, 0o755),
		os.WriteFile(original+"/plain", []byte("text"), 0o644), os.WriteFile(original+"/key", []byte("sm://p/s"), 0o644)))
	p := c.refreshing()
	held, err := os.Open(target + "/plain") // so that its inode's number is not used again
	check(t, err)
	defer held.Close()

	c.google.Set("p/s", "1", "2")
	p.awaitLog("from version 1 to 2")
	p.stop()
	before, _ := held.Stat()
	after, err := os.Stat(target + "/plain")
	check(t, err)
	if key := c.read(target + "/key"); key != "2" || !os.SameFile(before, after) {
		t.Errorf("the key is %q; the plain file is the same one: %t", key, os.SameFile(before, after))
	}
}

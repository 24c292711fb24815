package runner

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/syntax/document"
)

// These tests have no mounts, so the app reads a copy in the run directory. test/e2e has the real kubelet mount them.

// mount adds a selected volume, laid out as the kubelet does, and returns the path of its copy.
func (c *container) mount(mountPath string, files map[string]string) string {
	c.Helper()
	original, target := c.nextCopy(contract.Copy{MountPath: mountPath})
	check(c.T, errors.Join(os.MkdirAll(original+"/..2026_01", 0o755), os.Symlink("..2026_01", original+"/..data"), os.Mkdir(target, 0o777)))
	for name, content := range files {
		path := filepath.Join(original, "..2026_01", name)
		check(c.T, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o440)))
	}
	return target
}

// update gives the first selected volume other files, as the kubelet does.
func (c *container) update(files map[string]string) { c.updateVolume(0, files) }

func (c *container) updateVolume(index int, files map[string]string) {
	c.Helper()
	original := c.dir + contract.OriginalPath(index)
	dir, err := os.MkdirTemp(original, "..2026_")
	check(c.T, err)
	for name, content := range files {
		check(c.T, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o440))
	}
	check(c.T, errors.Join(os.Symlink(filepath.Base(dir), original+"/..data_tmp"), os.Rename(original+"/..data_tmp", original+"/..data")))
}

// mountFile adds a single file, and runs the preparer for it.
func (c *container) mountFile(mountPath, subPath, content string) string {
	c.Helper()
	original, target := c.nextCopy(contract.Copy{MountPath: mountPath, SubPath: subPath})
	check(c.T, errors.Join(os.MkdirAll(filepath.Dir(original), 0o755), os.WriteFile(original, []byte(content), 0o440)))
	check(c.T, exec.Command(c.binary, "prepare", filepath.Base(target)).Run())
	return target
}

func (c *container) nextCopy(flag contract.Copy) (original, target string) {
	n := strings.Count(strings.Join(c.flags, " "), "--copy")
	prefix := contract.Exec{Container: "web", Copies: []contract.Copy{flag}}.Prefix()
	c.flags = append(c.flags, prefix[2:len(prefix)-1]...)
	return c.dir + contract.OriginalPath(n), filepath.Join(c.dir, contract.RunDir, contract.CopyName(n))
}

func TestCopies(t *testing.T) {
	c := newContainer(t).installed()
	c.google.Set("p/plain", marker)
	dir := c.mount("/conf", map[string]string{
		"key": "sm://shop-prod/db?mode=0400\n", "a/b/app.conf": "pass sm://p/plain\r\n", "absent": "sm://p/absent?optional=true",
		"binary": "\x00sm://p/s", "empty": "",
	})
	file := c.mountFile("/etc/app", "app.json", `["sm://shop-prod/db"]`)
	mounted, err := os.Open(file) // as a bind mount does, this holds on to the inode
	check(t, err)
	defer mounted.Close()

	for _, secret := range []string{password, marker} { // the second is a restart
		c.google.Set("shop-prod/db", secret)
		c.start("true").wait(0)
		for path, want := range map[string]string{
			dir + "/key": "-r-------- " + secret, dir + "/a/b/app.conf": "-r--r----- pass " + marker + "\r\n",
			dir + "/binary": "-r--r----- \x00sm://p/s", dir + "/..data/empty": "-r--r----- ", file: strings.ReplaceAll(fmt.Sprintf("-r--r----- [%q]", secret), "$", `\u0024`),
		} {
			info, err := os.Stat(path)
			check(t, err)
			if got := fmt.Sprint(info.Mode(), " ", c.read(path)); got != want {
				t.Errorf("%s is %q; want %q", path, got, want)
			}
		}
		names, _ := filepath.Glob(dir + "/*")
		version, _ := os.Readlink(dir + "/..data")
		if got := strings.ReplaceAll(fmt.Sprint(names), dir+"/", ""); got != "["+version+" ..data a binary empty key]" {
			t.Errorf("the copy has %s", got)
		}
		before, _ := mounted.Stat()
		if now, _ := os.Stat(file); !os.SameFile(before, now) {
			t.Error("the single file was replaced")
		}
	}
}

func TestOnePreparerServesSeveralContainers(t *testing.T) {
	c := newContainer(t).installed()
	other := contract.Placeholders{Container: "copy-0", Names: []string{"copy-0", "copy-1/a/b", "copy-2"}}
	check(t, os.MkdirAll(c.dir+other.Root()+contract.OriginalPath(2), 0o700)) // a missing key
	command := contract.PrepareCommand(contract.Placeholders{Names: []string{"copy-2"}}, other)
	check(t, exec.Command(c.binary, command[1:]...).Run())
	theirs := c.dir + other.Root() + contract.RunDir
	for path, want := range map[string]bool{
		c.dir + contract.RunDir + "/copy-2": true, c.dir + contract.RunDir + "/copy-0": false,
		theirs + "/copy-0": true, theirs + "/copy-1/a/b": true, theirs + "/copy-2": false,
	} {
		if info, err := os.Stat(path); (err == nil && info.Mode().IsRegular()) != want {
			t.Errorf("%s should be a file: %t; %v", path, want, err)
		}
	}
}

func TestCopiesOfPlainFilesStartWithTheirOriginalsTimes(t *testing.T) {
	c := newContainer(t).installed()
	dir := c.mount("/conf", map[string]string{"plain": "text", "key": "sm://shop-prod/db"})
	single := c.mountFile("/etc/single", "single", "text")
	then := time.Now().Add(-time.Hour).Truncate(time.Second)
	for _, original := range []string{"0/..data/plain", "0/..data/key", "1"} {
		check(t, os.Chtimes(filepath.Join(c.dir, contract.OriginalsDir, original), then, then))
	}
	c.start("true").wait(0)
	for path, want := range map[string]bool{dir + "/plain": true, single: true, dir + "/key": false} {
		info, err := os.Stat(path)
		if check(t, err); info.ModTime().Equal(then) != want {
			t.Errorf("%s has the time %s", path, info.ModTime())
		}
	}
}

func TestBadFilesAreListedTogether(t *testing.T) {
	c := newContainer(t).installed()
	c.mount("/conf", map[string]string{
		"a.conf": "one sm://p/absent\ntwo sm://shop-prod/db\nthree sm://p/s}\n", "b.yaml": "a: 1\nb: $(sm://" + marker + ")\n",
	})
	c.mountFile("/etc/c.ini", "c", "\n\nurl=x/sm://p/s@db")
	c.start().wantRefusal(exitCannotResolve,
		"/conf/a.conf:1 (sm://p/absent): not found", "/conf/a.conf:2 (sm://shop-prod/db): the reference has no quotes that protect it", "add encode=",
		"/conf/a.conf:3, /etc/c.ini:3: text looks like a reference", "write it as $(sm://p/s) [reference-stray]", "/conf/b.yaml:2: malformed")
}

func TestLimitsOnFiles(t *testing.T) {
	big := strings.Repeat("x", document.MaxBytes)
	for want, files := range map[string]map[string]string{
		"/conf/a: the file is over 8 MiB": {"a": big + "x"},
		"/conf/b: the file is over 8 MiB": {"b": strings.Repeat("$(sm://p/long)", 200)},
		"/conf: the container's copied":   {"1": big, "2": big, "3": big, "4": big, "5": big, "6": big, "7": big, "8": big, "9": "x"},
		"long): the container's copied":   {"c": strings.Repeat("$(sm://p/long)", 2000)},
	} {
		t.Run(want, func(t *testing.T) {
			c := newContainer(t).installed()
			c.google.Set("p/long", strings.Repeat("x", 60<<10))
			c.mount("/conf", files)
			c.start().wantRefusal(exitCannotResolve, want, "[files-too-large]")
		})
	}
}

func TestRunnerCanUseItsOwnCopies(t *testing.T) {
	c := newContainer(t, "DB=sm://shop-prod/db").installed()
	c.env = append(c.env, "SSL_CERT_FILE="+c.mount("/tls", map[string]string{"ca.pem": string(c.google.CA)})+"/ca.pem")
	c.start().wantEnv(map[string]string{"DB": password})
}

func TestRenderedFileIsNotReadAsAReference(t *testing.T) {
	c := newContainer(t).installed()
	c.google.Set("p/ref", "sm://shop-prod/db")
	file := c.mountFile("/etc/key", "key", "sm://p/ref")
	c.env = append(c.env, "KEY_FILE="+file)
	byHand := *c
	byHand.flags = c.flags[:1]
	for range 2 {
		stop := c.startApp()
		byHand.start().wantEnv(map[string]string{"KEY_FILE": file})
		c.with("--reuse").start().wantEnv(map[string]string{"KEY_FILE": file})
		stop()
	}
	if got := c.read(file); got != "sm://shop-prod/db" || len(c.google.Calls()) != 2 {
		t.Errorf("the file has %q, after calls %q", got, c.google.Calls())
	}
}

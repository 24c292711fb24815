package runner

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

// directlyAndThroughTheShim runs a test for both ways to start the runner.
func directlyAndThroughTheShim(t *testing.T, env []string, test func(*container)) {
	t.Run("directly", func(t *testing.T) { test(newContainer(t, env...)) })
	t.Run("through the shim", func(t *testing.T) { test(newContainer(t, env...).installed()) })
}

func TestOnlyReferencesChange(t *testing.T) {
	directlyAndThroughTheShim(t, []string{"Z=first", "DB=sm://shop-prod/db", "EMPTY=", "odd name=a=b\n", "SPRING=sm://", "A=last"},
		func(c *container) {
			stdout, stderr := c.start().wait(0)
			want := strings.Replace(strings.Join(c.env, "\x00")+"\x00", "=sm://shop-prod/db", "="+password, 1)
			if stdout != want || stderr != "" {
				c.Errorf("\n got %q\nwant %q\nstderr: %s", stdout, want, stderr)
			}
		})
}

func TestAppTakesOverTheProcess(t *testing.T) {
	directlyAndThroughTheShim(t, []string{"DB=sm://shop-prod/db"}, func(c *container) {
		p := c.start("sh", "-c", `echo $0 $$; exit 7`)
		if stdout, _ := p.wait(7); stdout != fmt.Sprintln("sh", p.cmd.Process.Pid) {
			c.Errorf("argv[0] and pid: %q; want sh and %d", stdout, p.cmd.Process.Pid)
		}
	})
}

func TestReadsAreConcurrent(t *testing.T) {
	const count = 20
	c := newContainer(t)
	want := map[string]string{}
	for i := range count {
		name := fmt.Sprint("S", i)
		want[name] = marker + name
		c.google.Set("p/"+name, want[name])
		c.env = append(c.env, name+"=sm://p/"+name)
	}
	var arrived sync.WaitGroup // no call is answered until all have come
	arrived.Add(count)
	c.google.SetFault(func(context.Context, string) error {
		arrived.Done()
		arrived.Wait()
		return nil
	})
	c.start().wantEnv(want)
}

func TestCommandThatCannotRun(t *testing.T) {
	c := newContainer(t, "DB=sm://shop-prod/db")
	check(t, os.Chmod(c.write("plain", ""), 0o600))
	c.write("text", "echo no first line")
	c.write("orphan", "#!/no/such/shell\n")

	c.start("no-such-app").wantRefusal(exitNotFound, `"no-such-app"`, "PATH")
	c.start("./absent").wantRefusal(exitNotFound, "no such program")
	c.start("./orphan").wantRefusal(exitNotFound, "#! line")
	c.start("./plain").wantRefusal(exitCannotRun, "permission denied")
	c.start("./text").wantRefusal(exitCannotRun, "exec format error")
}

func TestCommandIsSoughtInTheAppsPath(t *testing.T) {
	c := newContainer(t, "PATH=sm://p/path")
	c.google.Set("p/path", "/"+marker+":.")
	c.write("app", "#!/bin/sh\necho found\n")
	if stdout, _ := c.start("app").wait(0); stdout != "found\n" {
		t.Errorf("%q", stdout)
	}
	c.start("absent").wantRefusal(exitNotFound, "no such program")
}

package runner

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/fakegoogle"
)

// waiting returns once the runner has said that it waits.
func (c *container) waiting() *started {
	c.env = append(c.env, "DB=sm://shop-prod/db", "KEYFERRY_TIMEOUT=1h")
	c.google.SetMetadataMode(fakegoogle.Failing)
	p := c.start()
	<-p.stderr.written
	return p
}

func TestAnyStopSignalEndsTheWait(t *testing.T) {
	signals := []syscall.Signal{syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1}
	if runtime.GOOS == "linux" {
		signals = append(signals, 37) // systemd's SIGRTMIN+3
	}
	for _, signal := range signals {
		t.Run(signal.String(), func(t *testing.T) {
			p := newContainer(t).waiting()
			check(t, p.cmd.Process.Signal(signal))
			p.wantRefusal(128+int(signal), "[stopped-waiting]", "waiting up to 1h0m0s for sm://shop-prod/db", "metadata")
		})
	}
}

// The runner reads this file before any secret, and a pipe holds it there.
func TestStopSignalOutsideTheRead(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGQUIT} {
		t.Run(signal.String(), func(t *testing.T) {
			c := newContainer(t)
			check(t, syscall.Mkfifo(c.dir+"/pipe", 0o600))
			p := c.with("--env-file=pipe").start()
			pipe, err := os.OpenFile(c.dir+"/pipe", os.O_WRONLY, 0)
			check(t, err)
			defer pipe.Close()
			check(t, p.cmd.Process.Signal(signal))
			wantCount(t, p.wantRefusal(128+int(signal), "[stopped-waiting]"), map[string]int{"goroutine": 0})
		})
	}
}

func TestAppThatStartsLateHasNoTerminationMessage(t *testing.T) {
	c := newContainer(t)
	p := c.waiting()
	for !strings.Contains(c.read(c.dir+"/termination-log"), "[stopped-waiting]") { // it is there in case SIGKILL comes
		runtime.Gosched()
	}
	c.google.SetMetadataMode(fakegoogle.Answering)
	p.wantEnv(map[string]string{"DB": password})
	if log := c.read(c.dir + "/termination-log"); log != "" {
		t.Error(log)
	}
}

package runner

import (
	"context"
	"syscall"
	"testing"
)

// Each thread has its own nice value, and keeps it through exec. So the app's nice value shows which thread started it.
func TestMainThreadBecomesTheApp(t *testing.T) {
	directlyAndThroughTheShim(t, []string{"DB=sm://shop-prod/db"}, func(c *container) {
		for range 10 {
			pid := make(chan int, 1)
			c.google.SetFault(func(context.Context, string) error { return syscall.Setpriority(syscall.PRIO_PROCESS, <-pid, 19) })
			p := c.start("nice")
			pid <- p.cmd.Process.Pid
			if stdout, _ := p.wait(0); stdout != "19\n" {
				c.Fatalf("the app's nice value is %q; want the main thread's 19", stdout)
			}
		}
	})
}

package resident

import (
	"fmt"
	"math/bits"
	"os"
	"strings"
	"syscall"
	"time"
)

// startup is how long an app may take to install its signal handlers.
const startup = 5 * time.Minute

// Notify sends the app a signal. One that is still starting would die of it, so the signal waits for its handler.
func (c *Child) Notify(s syscall.Signal) {
	if c.notifying.Swap(true) {
		return // the signal that is waiting serves for this change too
	}
	go func() {
		for time.Since(c.started) < startup && !c.expects(s) {
			time.Sleep(200 * time.Millisecond)
		}
		if c.notifying.Store(false); !c.Stopping() {
			c.signal(s)
		}
	}()
}

// expects reports whether the app is ready for a signal. It is true where there is no /proc.
func (c *Child) expects(s syscall.Signal) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.pid))
	if err != nil {
		return true
	}
	mask := func(field string) (signals uint64) {
		_, text, _ := strings.Cut(string(status), field)
		_, _ = fmt.Sscanf(text, "%x", &signals)
		return signals
	}
	expected := mask("SigCgt:") | mask("SigIgn:")
	// An app blocks a few signals to read them from a signalfd. Shells and runtimes block nearly all 64, only while they fork.
	if blocked := mask("SigBlk:"); bits.OnesCount64(blocked) < 32 {
		expected |= blocked
	}
	return expected&(1<<(s-1)) != 0
}

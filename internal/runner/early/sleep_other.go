//go:build !linux

package early

import "time"

// Sleep is time.Sleep. Only on Linux does a probe run early.
func Sleep(milliseconds int64) { time.Sleep(time.Duration(milliseconds) * time.Millisecond) }

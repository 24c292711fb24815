package early

import "syscall"

// Sleep is time.Sleep, except that a signal may cut it short.
func Sleep(milliseconds int64) {
	length := syscall.NsecToTimespec(milliseconds * 1e6)
	_ = syscall.Nanosleep(&length, nil)
}

package resident

import (
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Child is an app whose parent is the runner. The runner then does what process 1 must: it forwards
// signals, reaps orphans and hands over the terminal. The methods are safe for concurrent use.
type Child struct {
	pid      int
	stop     syscall.Signal
	signals  []chan os.Signal // one channel for each signal, so that a flood of one signal loses no other
	children chan os.Signal

	reaping sync.Mutex

	started     time.Time
	terminating atomic.Bool
	pausedUntil atomic.Int64 // in Unix seconds
	notifying   atomic.Bool
}

// NewChild catches the signals that the app is to get once it has started. stop is the one that asks it to exit.
func NewChild(stop syscall.Signal) *Child {
	const lastSignal = 64
	c := &Child{stop: stop, children: make(chan os.Signal, 1)}
	signal.Notify(c.children, syscall.SIGCHLD)
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		// Go sends itself SIGURG. The app inherits what is ignored, as from nohup.
		isInherited := (s == syscall.SIGHUP || s == syscall.SIGINT) && signal.Ignored(s)
		if s != syscall.SIGCHLD && s != syscall.SIGURG && !isInherited {
			caught := make(chan os.Signal, 1)
			signal.Notify(caught, s)
			c.signals = append(c.signals, caught)
		}
	}
	return c
}

// Start runs the app with our own standard streams.
func (c *Child) Start(path string, argv, environ []string) (err error) {
	c.started = time.Now()
	// In a group of its own, the app gets a key such as Ctrl-C once: from the terminal, and not from us too.
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if foreground, err := unix.IoctlGetInt(0, unix.TIOCGPGRP); err == nil && foreground == syscall.Getpgrp() {
		attributes.Foreground = true
	}
	process := &syscall.ProcAttr{Env: environ, Files: []uintptr{0, 1, 2}, Sys: attributes}
	c.pid, err = syscall.ForkExec(path, argv, process) //nolint:gosec // running the app is the job
	if attributes.Foreground {
		signal.Ignore(syscall.SIGTTOU) // we still write to the terminal; the app must not inherit this
	}
	return err
}

func (c *Child) signal(s syscall.Signal) { _ = syscall.Kill(c.pid, s) } // it may have just exited

func (c *Child) forward(s syscall.Signal) {
	switch s {
	case syscall.SIGTERM, c.stop:
		c.terminating.Store(true)
	case syscall.SIGINT, syscall.SIGQUIT: // some images stop on these, and a JVM only prints its threads
		c.pausedUntil.Store(time.Now().Add(5 * time.Minute).Unix())
	case syscall.SIGPIPE: // from our own writes
		return
	}
	c.signal(s)
}

// Stopping reports whether the app has been asked to exit.
func (c *Child) Stopping() bool {
	return c.terminating.Load() || time.Now().Unix() < c.pausedUntil.Load()
}

// Stop asks the app to exit, and kills it if it has not after grace.
func (c *Child) Stop(grace time.Duration) {
	c.signal(c.stop)
	time.AfterFunc(grace, func() { c.signal(syscall.SIGKILL) })
}

// WithoutReaping runs f, which may start programs of its own and wait for them.
func (c *Child) WithoutReaping(f func()) {
	c.reaping.Lock()
	defer func() {
		c.reaping.Unlock()
		select {
		case c.children <- syscall.SIGCHLD:
		default:
		}
	}()
	f()
}

// Wait forwards signals, and returns the app's exit code, or 128 plus the signal that killed it.
func (c *Child) Wait() int {
	for _, caught := range c.signals {
		go func() {
			for s := range caught {
				c.forward(s.(syscall.Signal))
			}
		}()
	}
	for {
		<-c.children
		if code, exited := c.reap(); exited {
			return code
		}
	}
}

func (c *Child) reap() (code int, exited bool) {
	which := c.pid
	if c.reaping.TryLock() {
		defer c.reaping.Unlock()
		which = -1
	}
	for {
		var status syscall.WaitStatus
		switch pid, _ := syscall.Wait4(which, &status, syscall.WNOHANG|syscall.WUNTRACED, nil); {
		case pid <= 0:
			return 0, false
		case pid != c.pid:
		case status.Exited():
			return status.ExitStatus(), true
		case status.Signaled():
			return 128 + int(status.Signal()), true
		case status.StopSignal() == syscall.SIGTSTP: // as process 1 it would have ignored Ctrl-Z, and no shell is there to continue it
			_ = syscall.Kill(-c.pid, syscall.SIGCONT)
		}
	}
}

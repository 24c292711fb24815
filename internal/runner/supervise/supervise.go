// Package supervise runs the app as a child, and does for it what process 1 must:
// it forwards signals, reaps orphans and hands over the terminal.
package supervise

import (
	"math"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An App is the running child. Its methods are safe for concurrent use.
type App struct {
	pid      int
	stop     syscall.Signal
	signals  chan os.Signal
	children chan os.Signal // apart from the others, so that a flood of either loses none of the other

	reaping sync.Mutex

	started       time.Time
	stoppingUntil atomic.Int64 // in Unix seconds
	notifying     atomic.Bool
}

// Start runs a program with our own standard streams. stop is the signal that asks it to exit.
func Start(path string, argv, environ []string, stop syscall.Signal) (*App, error) {
	a := &App{stop: stop, signals: make(chan os.Signal, 64), children: make(chan os.Signal, 1), started: time.Now()}
	// The app inherits these, as from nohup.
	ignored := slices.DeleteFunc([]os.Signal{syscall.SIGHUP, syscall.SIGINT}, func(s os.Signal) bool { return !signal.Ignored(s) })
	if signal.Notify(a.signals); len(ignored) > 0 {
		signal.Ignore(ignored...)
	}
	signal.Reset(syscall.SIGCHLD, syscall.SIGURG) // Go sends itself SIGURG
	signal.Notify(a.children, syscall.SIGCHLD)

	// In a group of its own, the app gets a key such as Ctrl-C once: from the terminal, and not from us too.
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if foreground, err := unix.IoctlGetInt(0, unix.TIOCGPGRP); err == nil && foreground == syscall.Getpgrp() {
		attributes.Foreground = true
	}
	child := &syscall.ProcAttr{Env: environ, Files: []uintptr{0, 1, 2}, Sys: attributes}
	var err error
	a.pid, err = syscall.ForkExec(path, argv, child) //nolint:gosec // running the app is the job
	if attributes.Foreground {
		signal.Ignore(syscall.SIGTTOU) // we still write to the terminal; the app must not inherit this
	}
	return a, err
}

func (a *App) signal(s syscall.Signal) { _ = syscall.Kill(a.pid, s) } // it may have just exited

func (a *App) forward(s syscall.Signal) {
	switch s {
	case syscall.SIGTERM, a.stop:
		a.stoppingUntil.Store(math.MaxInt64)
	case syscall.SIGINT, syscall.SIGQUIT: // some images stop on these, and a JVM only prints its threads
		a.stoppingUntil.Store(max(a.stoppingUntil.Load(), time.Now().Add(5*time.Minute).Unix()))
	case syscall.SIGPIPE: // from our own writes
		return
	}
	a.signal(s)
}

// Stopping reports whether the app has been asked to exit.
func (a *App) Stopping() bool { return time.Now().Unix() < a.stoppingUntil.Load() }

// Stop asks the app to exit, and kills it if it has not after grace.
func (a *App) Stop(grace time.Duration) {
	a.signal(a.stop)
	time.AfterFunc(grace, func() { a.signal(syscall.SIGKILL) })
}

// WithoutReaping runs f, which may start programs of its own and wait for them.
func (a *App) WithoutReaping(f func()) {
	a.reaping.Lock()
	defer func() {
		a.reaping.Unlock()
		select {
		case a.children <- syscall.SIGCHLD:
		default:
		}
	}()
	f()
}

// Wait returns the app's exit code, or 128 plus the signal that killed it.
func (a *App) Wait() int {
	for {
		select {
		case s := <-a.signals:
			a.forward(s.(syscall.Signal))
		case <-a.children:
			if code, exited := a.reap(); exited {
				return code
			}
		}
	}
}

func (a *App) reap() (code int, exited bool) {
	which := a.pid
	if a.reaping.TryLock() {
		defer a.reaping.Unlock()
		which = -1
	}
	for {
		var status syscall.WaitStatus
		switch pid, _ := syscall.Wait4(which, &status, syscall.WNOHANG|syscall.WUNTRACED, nil); {
		case pid <= 0:
			return 0, false
		case pid != a.pid:
		case status.Exited():
			return status.ExitStatus(), true
		case status.Signaled():
			return 128 + int(status.Signal()), true
		case status.StopSignal() == syscall.SIGTSTP: // as process 1 it would have ignored Ctrl-Z, and no shell is there to continue it
			_ = syscall.Kill(-a.pid, syscall.SIGCONT)
		}
	}
}

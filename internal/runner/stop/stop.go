// Package stop ends a runner that gets a stop signal before its app has started, with the code that a shell would report.
// Process 1 cannot die of a signal, so Go would ignore it, exit with 2 or dump its stacks.
package stop

import (
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/runner/report"
	"github.com/keyferry/keyferry/internal/runner/stop/caught"
)

// A Watcher waits for a stop signal. The termination message must then say why the app was not up.
type Watcher struct {
	log           report.Log
	ending, ended chan struct{}

	mu     sync.Mutex // held for good once a signal has come
	reason string     // empty until a read is slow or has failed
}

// Watch starts a Watcher.
func Watch(log report.Log) *Watcher {
	w := &Watcher{log: log, ending: make(chan struct{}), ended: make(chan struct{})}
	caught.Add(caught.Usual...)
	go func() { caught.Add(rarerSignals()...) }() // that takes milliseconds
	go w.watch()
	return w
}

// rarerSignals returns the others that an image may name as its STOPSIGNAL.
func rarerSignals() []syscall.Signal {
	const power, firstRealTime, lastRealTime = 30, 35, 64 // Linux's; systemd stops on 37
	signals := []syscall.Signal{syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, power}
	// Apache stops on SIGWINCH, but a terminal sends it when it is resized.
	if terminal, err := os.Open("/dev/tty"); err == nil {
		_ = terminal.Close()
	} else {
		signals = append(signals, syscall.SIGWINCH)
	}
	for s := syscall.Signal(firstRealTime); s <= lastRealTime; s++ {
		signals = append(signals, s)
	}
	return signals
}

func (w *Watcher) watch() {
	select {
	case s := <-caught.Signals:
		w.exit(s)
	case <-w.ending:
	}
	if len(caught.Signals) > 0 {
		w.exit(<-caught.Signals)
	}
	close(w.ended)
}

func (w *Watcher) exit(s os.Signal) {
	w.mu.Lock()
	os.Exit(w.log.Fail(128+int(s.(syscall.Signal)), w.stopped()))
}

func (w *Watcher) stopped() diag.Diagnostic {
	d := diag.Errorf(diag.StoppedWaiting, "it was stopped before it had its secrets")
	if w.reason != "" {
		d.Fix = "it was " + w.reason
	}
	return d
}

// Hold runs f to its end, even if a signal comes.
func (w *Watcher) Hold(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// Explain logs why the wait is long. It writes the termination message too, in case SIGKILL comes.
func (w *Watcher) Explain(reason string) {
	w.Hold(func() {
		w.reason = reason
		w.log.Say(reason)
		w.log.SetTermination(w.stopped().Error())
	})
}

// End returns unless a signal has come. Later ones are ignored, until an exec gives them their defaults back.
func (w *Watcher) End() {
	flush := make(chan os.Signal, 1)
	signal.Notify(flush, syscall.SIGTERM)
	signal.Stop(flush) // it waits for every signal that Go has received to reach its channel
	close(w.ending)
	<-w.ended
	if w.reason != "" {
		w.log.ClearTermination()
	}
}

// Release is End for a runner that has reported its failure. It keeps that message, and returns the later signals.
func (w *Watcher) Release() <-chan os.Signal {
	close(w.ending)
	<-w.ended
	return caught.Signals
}

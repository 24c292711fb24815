package runner

import (
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/runner/stopsignal"
)

// A stopWatcher ends a runner that gets a stop signal before its app has started, with the code that a shell would report.
// Process 1 cannot die of a signal, so Go would ignore it, exit with 2 or dump its stacks.
// The termination message then says why the app was not up.
type stopWatcher struct {
	log           logger
	ending, ended chan struct{}

	mu     sync.Mutex // never released once a signal has come
	reason string     // empty until a read is slow or has failed
}

func watchForStop(log logger) *stopWatcher {
	w := &stopWatcher{log: log, ending: make(chan struct{}), ended: make(chan struct{})}
	stopsignal.Catch(stopsignal.Usual...)
	go func() { stopsignal.Catch(rarerSignals()...) }() // that takes milliseconds
	go w.watch()
	return w
}

// rarerSignals returns the other signals that an image may name as its STOPSIGNAL.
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

func (w *stopWatcher) watch() {
	select {
	case s := <-stopsignal.Caught:
		w.exit(s)
	case <-w.ending:
	}
	if len(stopsignal.Caught) > 0 {
		w.exit(<-stopsignal.Caught)
	}
	close(w.ended)
}

func (w *stopWatcher) exit(s os.Signal) {
	w.mu.Lock()
	os.Exit(w.log.fail(128+int(s.(syscall.Signal)), w.stopped()))
}

func (w *stopWatcher) stopped() diag.Diagnostic {
	d := diag.Errorf(diag.StoppedWaiting, "it was stopped before it had its secrets")
	if w.reason != "" {
		d.Fix = "it was " + w.reason
	}
	return d
}

// hold runs f to its end, even if a signal comes.
func (w *stopWatcher) hold(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// explain logs why the wait is long. It writes the termination message too, in case SIGKILL comes.
func (w *stopWatcher) explain(reason string) {
	w.hold(func() {
		w.reason = reason
		w.log.say(reason)
		w.log.setTermination(w.stopped().Error())
	})
}

// end stops watching, or exits if a signal has come. Later signals are ignored, until an exec gives them their defaults back.
func (w *stopWatcher) end() {
	flush := make(chan os.Signal, 1)
	signal.Notify(flush, syscall.SIGTERM)
	signal.Stop(flush) // it waits for every signal that Go has received to reach its channel
	close(w.ending)
	<-w.ended
	if w.reason != "" {
		w.log.clearTermination()
	}
}

// release is end for a runner that has reported its failure. It keeps that message, and returns the later signals.
func (w *stopWatcher) release() <-chan os.Signal {
	close(w.ending)
	<-w.ended
	return stopsignal.Caught
}

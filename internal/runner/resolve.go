package runner

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/keyferry/keyferry/internal/plan"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/secrets"
)

// A resolution takes an app from references to secrets: find, fetch, deliver, apply.
// Secrets come in only after the finding is over, so none is ever read as a reference.
type resolution struct {
	*app
	flags  plan.Exec
	faults faults

	values       map[string]value // the variables that may change, by name
	sources      []*source
	requests     map[reference.Secret]*secrets.Request // one for each version, however many sources use it
	destinations map[string]string                     // the variable that writes each path
}

// resolve replaces the app's references, or reports all that it cannot.
func resolve(a *app, flags plan.Exec) error {
	r := &resolution{app: a, flags: flags, values: map[string]value{}, requests: map[reference.Secret]*secrets.Request{}}
	r.findDestinations()
	for name, text := range a.env.all() {
		if s := r.findSource(name, text); s != nil {
			r.values[name] = value{{source: s}}
		}
	}
	if len(r.requests) > 0 && !r.fetch() {
		return r.faults
	}
	for _, s := range r.sources {
		if err := r.deliver(s); err != nil {
			r.faults.add(s.String(), err)
		}
	}
	r.apply()
	return r.faults.err()
}

// fetch reports false if it could not even try.
func (r *resolution) fetch() bool {
	timeout, err := readTimeout(r.env)
	if err != nil {
		r.faults.add(timeoutVariable, err)
		return false
	}
	r.adoptSettings()
	defer exitOnSignal()()

	requests := make([]*secrets.Request, 0, len(r.requests))
	for _, request := range r.requests {
		requests = append(requests, request)
	}
	secrets.Fetch(context.Background(), secrets.Config{
		Timeout: timeout,
		Account: r.flags.Account,
		Waiting: func(secret reference.Secret, reason error) {
			say(r.flags, fmt.Sprintf("waiting up to %s for %s: %v", timeout, secret, reason))
		},
	}, requests)
	return true
}

// exitOnSignal ends the process as a shell reports it, and quietly. As process 1
// it cannot die of the signal, and Go would exit with 2 or dump its stacks.
func exitOnSignal() (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGQUIT)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if received, ok := <-signals; ok {
			os.Exit(128 + int(received.(syscall.Signal)))
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
		<-done // a signal that has come must not be lost in the exec
	}
}

func (r *resolution) apply() {
	for name, v := range r.values {
		text, present := v.text()
		if !present {
			r.env.unset(name)
		} else if err := checkFits(name, text); err != nil {
			r.faults.add(v.subject(name), err)
		} else {
			r.env.set(name, text)
		}
	}
	r.applyFields()
}

package store

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
)

// A reading is the state of one ReadAll.
type reading struct {
	Retrier
	results  resolve.Secrets
	attempts chan attempt
	done     chan struct{}
	failed   bool // a required secret has failed permanently
}

type attempt struct {
	resolve.Request
	resolve.Result
	round    int
	timedOut bool
}

// start tries each request once, and returns the secrets whose attempts will come.
func (s *reading) start(ctx context.Context, round int, requests []resolve.Request) (open map[reference.Secret]bool) {
	open = make(map[reference.Secret]bool, len(requests))
	for _, request := range requests {
		open[request.Secret] = true
	}
	go func() {
		ctx, cancel := context.WithTimeout(ctx, maxRound)
		defer cancel()
		deadline, _ := ctx.Deadline()
		store := s.Open(ctx, round > 0)

		var wg sync.WaitGroup
		slots := make(chan struct{}, maxConcurrentReads)
		for _, request := range requests {
			slots <- struct{}{}
			wg.Go(func() {
				value, err := store.Read(ctx, request.Secret)
				<-slots
				// This reads the clock, because a server can act on the deadline before ctx's own timer does.
				timedOut := isTransient(err) && time.Until(deadline) < 10*time.Millisecond
				result := resolve.Result{Data: value.Data, Version: value.Version, Err: err}
				select {
				case s.attempts <- attempt{request, result, round, timedOut}:
				case <-s.done:
				}
			})
		}
		wg.Wait()
	}()
	return open
}

// await records attempts until the round has none open that matters, or until hedge fires. It reports which.
func (s *reading) await(open map[reference.Secret]bool, round int, hedge <-chan time.Time) (ended bool) {
	for len(open) > 0 {
		select {
		case a := <-s.attempts:
			s.record(a)
			if a.round == round || s.isFinal(a.Request) {
				delete(open, a.Secret)
			}
		case <-hedge:
			return false
		}
	}
	return true
}

// pause waits, and records what earlier rounds bring meanwhile.
func (s *reading) pause(ctx context.Context, length time.Duration) {
	for over := time.After(length); ; {
		select {
		case a := <-s.attempts:
			s.record(a)
		case <-over:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (s *reading) record(a attempt) {
	// An earlier failure says more than a time-out does.
	if _, tried := s.results[a.Secret]; s.isFinal(a.Request) || tried && a.timedOut {
		return
	}
	s.results[a.Secret] = a.Result
	if a.Err != nil && !isTransient(a.Err) && !a.Optional {
		s.failed = true
	}
}

// isFinal reports whether another attempt could not change the result.
func (s *reading) isFinal(request resolve.Request) bool {
	result, tried := s.results[request.Secret]
	return tried && !isTransient(result.Err)
}

func (s *reading) cause(request resolve.Request) error {
	if result, tried := s.results[request.Secret]; tried {
		return result.Err
	}
	return s.Awaited()
}

func (s *reading) giveUp(requests []resolve.Request) resolve.Secrets {
	for _, request := range slices.DeleteFunc(requests, s.isFinal) {
		d := diag.From(s.cause(request))
		if !s.failed {
			d.Cause = fmt.Sprintf("gave up after %s (KEYFERRY_TIMEOUT): %s", s.Timeout, d.Cause)
		}
		s.results[request.Secret] = resolve.Result{Err: d}
	}
	return s.results
}

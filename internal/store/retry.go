package store

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
)

const (
	// Most failures in a Pod's first seconds pass quickly, so the pauses start short.
	firstPause = 100 * time.Millisecond
	maxPause   = 2 * time.Second

	// A round that has not ended by now gets another beside it, and goes on. It may be on a dead
	// connection, or only slow: behind a proxy, or in a container with very little CPU.
	firstHedge = 3 * time.Second
	maxHedge   = 20 * time.Second
	// maxRound bounds the rounds that are open at once under a long Timeout.
	maxRound = 2 * time.Minute

	// Google's front ends take 100 streams on a connection.
	maxConcurrentReads = 100
)

// A Retrier reads secrets concurrently, and retries the failures that may pass.
type Retrier struct {
	// Open returns the store for one round of attempts. Its connections must end with ctx, so that a dead one is not used twice.
	Open    func(ctx context.Context, retry bool) Store
	Timeout time.Duration
	// Awaited says what an attempt that has not returned is waiting for.
	Awaited func() error
	// Waiting, unless it is nil, is called at most once, when a retry has failed too or an attempt is slow.
	Waiting func(secret reference.Secret, reason error)
}

// ReadAll returns a result for each request. It stops retrying once a required secret fails permanently.
func (r Retrier) ReadAll(ctx context.Context, requests []resolve.Request) resolve.Secrets {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	s := &reading{Retrier: r, results: make(resolve.Secrets, len(requests)), attempts: make(chan attempt), done: make(chan struct{})}
	defer close(s.done)

	hedge, told := firstHedge, r.Waiting == nil
	for round := 0; len(requests) > 0; round++ {
		ended := s.await(s.start(ctx, round, requests), round, time.After(hedge))
		hedge = min(hedge*5/4, maxHedge)
		requests = slices.DeleteFunc(slices.Clone(requests), s.isFinal)
		if len(requests) == 0 {
			break
		}
		isSlow := round > 0 || !ended
		if !told && isSlow && !s.failed && ctx.Err() == nil {
			told = true
			r.Waiting(requests[0].Secret, s.cause(requests[0]))
		}
		if ended && !s.failed {
			s.pause(ctx, pause(round))
		}
		if s.failed || ctx.Err() != nil {
			return s.giveUp(requests)
		}
	}
	return s.results
}

func isTransient(err error) bool {
	return diag.Is(err, diag.StoreUnreachable, diag.StoreOverQuota, diag.TokenUnavailable, diag.SecretCorrupted)
}

// pause doubles with each round, give or take half, so that a Deployment's Pods do not retry together.
func pause(round int) time.Duration {
	mean := min(firstPause<<min(round, 10), maxPause)
	return mean/2 + rand.N(mean) //nolint:gosec // jitter
}

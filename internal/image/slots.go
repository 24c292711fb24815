package image

import (
	"context"
	"fmt"
	"sync"

	"github.com/keyferry/keyferry/internal/oci"
)

const (
	// With oci.MaxReplyBytes, the lookups that are running hold 32 MiB of replies.
	maxLookups = 16
	// A registry that hangs can take only this share of them.
	maxLookupsPerRegistry = 4

	// A lookup outlives its callers, so those that wait need a bound of their own.
	maxPending            = 1024
	maxPendingPerRegistry = 128
)

var errBusy = fmt.Errorf("%w (too many lookups are waiting for it)", oci.ErrUnavailable)

// slots bounds the lookups that run or wait, in all and for each registry.
type slots struct {
	running chan struct{}

	mu         sync.Mutex
	pending    int
	registries map[string]*queue // only those with a pending lookup
}

type queue struct {
	running chan struct{}
	pending int
}

func newSlots() *slots {
	return &slots{running: make(chan struct{}, maxLookups), registries: map[string]*queue{}}
}

// take waits for a lookup's turn.
func (s *slots) take(ctx context.Context, registry string) (release func(), err error) {
	q := s.join(registry)
	if q == nil {
		return nil, errBusy
	}
	var held []chan struct{}
	release = func() {
		for _, running := range held {
			<-running
		}
		s.leave(registry, q)
	}
	for _, running := range [...]chan struct{}{q.running, s.running} {
		select {
		case running <- struct{}{}:
			held = append(held, running)
		case <-ctx.Done():
			release()
			return nil, errTooSlow
		}
	}
	return release, nil
}

// join returns nil if too many are waiting already.
func (s *slots) join(registry string) *queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.registries[registry]
	if q == nil {
		q = &queue{running: make(chan struct{}, maxLookupsPerRegistry)}
	}
	if s.pending == maxPending || q.pending == maxPendingPerRegistry {
		return nil
	}
	s.registries[registry] = q
	s.pending++
	q.pending++
	return q
}

func (s *slots) leave(registry string, q *queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending--
	q.pending--
	if q.pending == 0 {
		delete(s.registries, registry)
	}
}

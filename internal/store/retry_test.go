package store

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
)

// Package runner tests this one as a whole, through the real program and the fake Google.

type refusing struct {
	code  diag.Code
	calls *atomic.Int32
}

func (r refusing) Read(context.Context, reference.Secret) (Value, error) {
	r.calls.Add(1)
	return Value{}, diag.Errorf(r.code, "not now")
}

func TestCallsInAMinuteOfRefusals(t *testing.T) {
	for _, c := range []struct {
		code        diag.Code
		rounds      int
		least, most int32
	}{
		{diag.StoreOverQuota, 0, 5, 7}, {diag.StoreOverQuota, 2, 1, 1}, {diag.StoreUnreachable, 0, 20, 65}, {diag.StoreUnreachable, 2, 2, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := refusing{c.code, new(atomic.Int32)}
			r := Retrier{Open: func(context.Context, bool) Store { return s }, Timeout: time.Minute, Rounds: c.rounds}
			err := r.ReadAll(t.Context(), []resolve.Request{{}})[reference.Secret{}].Err
			if calls := s.calls.Load(); calls < c.least || calls > c.most || !diag.Is(err, c.code) {
				t.Errorf("%s with %d rounds: %d calls, and then %v", c.code, c.rounds, calls, err)
			}
		})
	}
}

func TestPausesAreJitteredAndStartShort(t *testing.T) {
	seen := map[time.Duration]bool{}
	for range 100 {
		first, late := backOff(firstPause, maxPause, 0), backOff(firstPause, maxPause, 1000)
		seen[first] = true
		if first <= 0 || first > 200*time.Millisecond || late < time.Second || late > 3*time.Second {
			t.Fatalf("pauses of %s and %s", first, late)
		}
	}
	if len(seen) < 50 {
		t.Errorf("only %d different pauses", len(seen))
	}
}

func TestJitter(t *testing.T) {
	waits := make([]time.Duration, 1000)
	for i := range waits {
		waits[i] = Jitter(time.Minute)
	}
	if least, most := slices.Min(waits), slices.Max(waits); least < 30*time.Second || least > 40*time.Second || most < 80*time.Second ||
		most > 90*time.Second {
		t.Errorf("waits of a minute run from %s to %s", least, most)
	}
}

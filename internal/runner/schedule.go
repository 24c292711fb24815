package runner

import (
	"cmp"
	"slices"
	"time"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/store"
)

// firstRetry doubles with each failed refresh, up to the interval, or without one to lastRetry.
const firstRetry, lastRetry = 30 * time.Second, 10 * time.Minute

// A schedule says when a running app's secrets are read again, and how hard to try.
// The app has its values, so it leaves the project's quota to the Pods that are waiting to start.
type schedule struct {
	interval time.Duration // 0 if only the kubelet's updates are followed
	retry    time.Duration // 0 unless the last refresh failed
}

// next returns the timer for the refresh after one that had these problems. It is nil if none is due.
func (s *schedule) next(problems diag.List) <-chan time.Time {
	if len(problems) == 0 {
		if s.retry = 0; s.interval == 0 {
			return nil
		}
		return time.After(store.Jitter(s.interval))
	}
	longest := cmp.Or(s.interval, lastRetry)
	if slices.ContainsFunc(problems, func(d diag.Diagnostic) bool { return d.Code == diag.StoreOverQuota }) {
		longest = max(longest, store.MaxQuotaPause)
	}
	s.retry = min(max(2*s.retry, firstRetry), longest)
	return time.After(store.Jitter(s.retry))
}

// limit gives a refresh a second attempt, for a dead connection. One that is itself a retry gets none.
func (s *schedule) limit(r store.Retrier) store.Retrier {
	if r.Rounds = 2; s.retry > 0 {
		r.Rounds = 1
	}
	return r
}

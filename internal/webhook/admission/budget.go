package admission

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxWait is how long a request waits for memory. It then gets 429, which the API server retries within its timeout.
	maxWait = time.Second

	// A review's weight estimates the memory that deciding on it takes. Those under lightWeight, such as a Pod of
	// eight containers, share one pool and heavier ones another. No real Pod comes near maxWeight.
	lightWeight = 1 << 20
	lightPool   = 16 << 20
	heavyPool   = 32 << 20
	maxWeight   = 128 << 20

	// UnweighedBytes is how much of the bodies in flight may go unweighed, because weighing reads a body again.
	// That is three typical Pods. A hostile Pod of that size allocates under 20 MiB.
	UnweighedBytes = 32 << 10
)

var refuseBusy = &refusal{http.StatusTooManyRequests, "the webhook is busy with large reviews; try again in a second"}

// A budget bounds the memory of requests in flight. Bodies are held in a pool for each size
// class, so that many huge or stalled requests fill only their own.
type budget struct {
	classes      []sizeClass
	light, heavy *pool // by weight
	unweighed    *pool // by the length of the body
}

type sizeClass struct {
	maxBody int64
	*pool
}

func newBudget() *budget {
	newClass := func(maxBody, bodies int64) sizeClass { return sizeClass{maxBody, newPool(maxBody * bodies)} }
	return &budget{light: newPool(lightPool), heavy: newPool(heavyPool), unweighed: newPool(UnweighedBytes), classes: []sizeClass{
		newClass(smallBody, 1024),
		newClass(128<<10, 128), // more at once than Cloud Run sends an instance
		newClass(1<<20, 8),
		newClass(maxBodyBytes, 2),
	}}
}

// A pool is an amount of memory. When a request has waited half of maxWait for it, the reviews that hold
// it have their contexts cancelled. They stop waiting for registries, and decide with what they have.
type pool struct {
	capacity int64
	free     *semaphore.Weighted

	mu      sync.Mutex
	holders map[*reservation]bool
}

func newPool(capacity int64) *pool {
	return &pool{capacity: capacity, free: semaphore.NewWeighted(capacity), holders: map[*reservation]bool{}}
}

func (p *pool) cancelHolders() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for res := range p.holders {
		res.cancel()
	}
}

// A reservation is the memory that one request holds.
type reservation struct {
	budget  *budget
	cancel  context.CancelFunc
	held    []share
	body    *bytes.Buffer
	buffers *bufferPool // where body came from
}

type share struct {
	*pool
	size int64
}

// tryTake takes memory only if it is free now.
func (res *reservation) tryTake(p *pool, size int64) bool {
	free := p.free.TryAcquire(size)
	if free {
		res.hold(p, size)
	}
	return free
}

// take waits up to maxWait for memory. What is larger than the pool gets all of it.
func (res *reservation) take(ctx context.Context, p *pool, size int64) bool {
	size = min(size, p.capacity)
	if res.tryTake(p, size) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	defer time.AfterFunc(maxWait/2, p.cancelHolders).Stop()
	if p.free.Acquire(ctx, size) != nil {
		return false
	}
	res.hold(p, size)
	return true
}

func (res *reservation) hold(p *pool, size int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holders[res] = true
	res.held = append(res.held, share{p, size})
}

// reserveToDecide reserves memory for deciding on a body. Its weight is 0 if it went unweighed.
// One over maxWeight needs none, because it is not decided on.
func (res *reservation) reserveToDecide(ctx context.Context, body []byte, weigh func([]byte) int64) (weight int64, ok bool) {
	if res.tryTake(res.budget.unweighed, int64(len(body))) {
		return 0, true
	}
	weight = weigh(body)
	switch {
	case weight > maxWeight:
		return weight, true
	case weight > lightWeight:
		return weight, res.take(ctx, res.budget.heavy, weight)
	default:
		return weight, res.take(ctx, res.budget.light, weight)
	}
}

func (res *reservation) release() {
	res.buffers.put(res.body)
	for _, s := range res.held {
		s.mu.Lock()
		delete(s.holders, res)
		s.mu.Unlock()
		s.free.Release(s.size)
	}
}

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
	// maxWait is how long a request waits for room. It then gets 429, which the API server retries within its timeout.
	maxWait = time.Second

	// A review's weight estimates the memory that deciding on it takes. Those under lightWeight, such as a Pod of
	// eight containers, share one room and heavier ones another. No real Pod comes near maxWeight.
	lightWeight = 1 << 20
	lightRoom   = 16 << 20
	heavyRoom   = 32 << 20
	maxWeight   = 128 << 20
	// A View is decoded with no limit on its lists, so a review weighed at over maxViewWeight gets none, and the reviewer decodes its object.
	maxViewWeight = 8 << 20

	// UnweighedBytes is how much of the bodies in flight may go unweighed, because weighing reads a body again.
	// That is three typical Pods. A hostile Pod of that size allocates under 20 MiB.
	UnweighedBytes = 32 << 10
)

var refuseBusy = &refusal{http.StatusTooManyRequests, "the webhook is busy with large reviews; try again in a second"}

// A budget bounds the memory of requests in flight. Bodies are held in lanes by
// size, so that many huge or stalled requests fill only their own lane.
type budget struct {
	lanes        []lane
	light, heavy *room // by weight
	unweighed    *room // by the length of the body
}

type lane struct {
	maxBody int64
	*room
}

func newBudget() *budget {
	newLane := func(maxBody, bodies int64) lane { return lane{maxBody, newRoom(maxBody * bodies)} }
	return &budget{light: newRoom(lightRoom), heavy: newRoom(heavyRoom), unweighed: newRoom(UnweighedBytes), lanes: []lane{
		newLane(smallBody, 1024),
		newLane(128<<10, 128), // more at once than Cloud Run sends an instance
		newLane(1<<20, 8),
		newLane(maxBodyBytes, 2),
	}}
}

// A room is an amount of memory. When a request has waited half of maxWait for it, the reviews that hold
// it have their contexts cancelled. They stop waiting for registries, and decide with what they have.
type room struct {
	capacity int64
	free     *semaphore.Weighted

	mu      sync.Mutex
	holders map[*reservation]bool
}

func newRoom(capacity int64) *room {
	return &room{capacity: capacity, free: semaphore.NewWeighted(capacity), holders: map[*reservation]bool{}}
}

func (r *room) hurryHolders() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for res := range r.holders {
		res.hurry()
	}
}

// A reservation is the room that one request holds.
type reservation struct {
	budget  *budget
	hurry   context.CancelFunc
	held    []share
	body    *bytes.Buffer
	buffers *bufferPool // where body came from
}

type share struct {
	*room
	size int64
}

// tryTake takes room only if it is free now.
func (res *reservation) tryTake(r *room, size int64) bool {
	free := r.free.TryAcquire(size)
	if free {
		res.hold(r, size)
	}
	return free
}

// take waits up to maxWait for room. What is larger than the room gets all of it.
func (res *reservation) take(ctx context.Context, r *room, size int64) bool {
	if size = min(size, r.capacity); res.tryTake(r, size) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	defer time.AfterFunc(maxWait/2, r.hurryHolders).Stop()
	if r.free.Acquire(ctx, size) != nil {
		return false
	}
	res.hold(r, size)
	return true
}

func (res *reservation) hold(r *room, size int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holders[res], res.held = true, append(res.held, share{r, size})
}

// takeRoomToDecide makes room for deciding on a body. Its weight is 0 if it went unweighed.
// One over maxWeight needs no room, because it is not decided on.
func (res *reservation) takeRoomToDecide(ctx context.Context, body []byte, weigh func([]byte) int64) (weight int64, ok bool) {
	if res.tryTake(res.budget.unweighed, int64(len(body))) {
		return 0, true
	}
	switch weight = weigh(body); {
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

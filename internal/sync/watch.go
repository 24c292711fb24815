package sync

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/keyferry/keyferry/internal/sync/synced"
)

const (
	// gather is how long a pass waits for more sources, so that those which change together share their reads.
	gather = 500 * time.Millisecond
	// firstRetry doubles with each failure of a source, up to the interval.
	firstRetry = 5 * time.Second
	// maxRaces is how many conflicts in a row count as our cache being behind.
	maxRaces = 3
)

// A Watcher keeps a namespace's Secrets synced. As a Handler, it serves its metrics.
type Watcher struct {
	syncer   *Syncer
	interval time.Duration
	show     func(*Result)

	informer cache.SharedIndexInformer
	secrets  index
	queue    workqueue.TypedRateLimitingInterface[string] // of sources, by name

	failedBefore map[types.UID]string // the failures that Events recorded before we started

	mu     sync.Mutex
	states map[string]*state
	writes uint64
}

// A state is how a source's last pass ended.
type state struct {
	// settled holds the resourceVersions of the source and its Secret after a success.
	// While they stay the same, a watch event is only the echo of our own write, and needs no read.
	settled   string
	failure   string
	announced time.Time
}

// NewWatcher returns a Watcher that reads every version again once an interval. It shows each write, each new failure and each recovery.
func NewWatcher(s *Syncer, interval time.Duration, show func(*Result)) *Watcher {
	s.Retrier.Rounds = 2 // the queue tries again
	informer := cache.NewSharedIndexInformer(s.Cluster.listWatch(), &unstructured.Unstructured{}, 0, indexers)
	return &Watcher{
		syncer: s, interval: interval, show: show, states: map[string]*state{},
		informer: informer, secrets: index{informer.GetIndexer(), s.Cluster.namespace},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, interval)),
	}
}

// Run returns once ctx has ended, or at once if it may not list the Secrets.
func (w *Watcher) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	defer w.queue.ShutDown()
	if _, err := w.syncer.Cluster.listWatch().ListWithContext(ctx, metav1.ListOptions{Limit: 1}); err != nil && ctx.Err() == nil {
		return fmt.Errorf("cannot list the Secrets: %w", err) // the informer would only try again
	}
	w.failedBefore = Failures(ctx, w.syncer.Cluster.client, w.syncer.Cluster.namespace)
	// These fail only once the informer has started.
	_ = w.informer.SetTransform(trim)
	handler, _ := w.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: w.changed, DeleteFunc: w.changed, UpdateFunc: func(old, now any) { w.changed(old); w.changed(now) },
	})
	wg.Go(func() { w.informer.RunWithContext(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		return nil
	}
	wg.Go(func() {
		for names := w.next(); names != nil; names = w.next() {
			wg.Go(func() { w.pass(ctx, names) }) // a store that hangs then holds up no other source's change
		}
	})
	for ticks := time.Tick(w.interval); ; {
		select {
		case <-ticks:
			w.unsettle()
		case <-ctx.Done():
			return nil
		}
	}
}

// changed queues the sources that a Secret bears on: itself, those that name it, and those that name the same Secret as it does.
func (w *Watcher) changed(object any) {
	if deleted, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = deleted.Obj
	}
	secret, ok := object.(*corev1.Secret)
	if !ok {
		return
	}
	names := w.secrets.sourcesOf(secret.Name)
	if synced.IsSource(secret.Annotations) {
		names = slices.Concat(names, w.secrets.sourcesOf(synced.TargetOf(secret)), []string{secret.Name})
	}
	for _, name := range names {
		w.queue.Add(name)
	}
}

func (w *Watcher) unsettle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, s := range w.states {
		s.settled = ""
		w.queue.Add(name)
	}
}

// next waits for sources, and takes all that are queued. It returns nil once the queue is shut down.
func (w *Watcher) next() (names []string) {
	for names == nil || w.queue.Len() > 0 {
		name, isShutDown := w.queue.Get()
		if isShutDown {
			return nil
		}
		if names = append(names, name); len(names) == 1 {
			time.Sleep(gather)
		}
	}
	return names
}

func versions(source, target *corev1.Secret) string {
	if target == nil {
		return ""
	}
	return source.ResourceVersion + " " + target.ResourceVersion
}

// isSettled also forgets a source that is gone.
func (w *Watcher) isSettled(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	source := w.secrets.get(name)
	if source == nil || !synced.IsSource(source.Annotations) {
		delete(w.states, name)
		w.queue.Forget(name)
		return true
	}
	s := w.states[name]
	return s != nil && s.settled != "" && s.settled == versions(source, w.secrets.get(synced.TargetOf(source)))
}

func (w *Watcher) pass(ctx context.Context, names []string) {
	for _, r := range w.syncer.sync(ctx, w.secrets, slices.DeleteFunc(slices.Clone(names), w.isSettled)) {
		if ctx.Err() != nil {
			break
		}
		if r.isRace && w.queue.NumRequeues(r.Source) < maxRaces { // the event of that other write queues it again
			w.queue.AddRateLimited(r.Source)
			continue
		}
		isNews := w.record(r)
		if isNews {
			r.Problems = append(r.Problems, problemsOf(w.syncer.Cluster.announce(ctx, r))...)
		}
		if isNews || r.State == StateCreated || r.State == StateUpdated {
			w.mu.Lock()
			w.show(r)
			w.mu.Unlock()
		}
	}
	for _, name := range names {
		w.queue.Done(name)
	}
}

// record reports whether the source needs an Event: it has begun to fail, fails in another way, or has recovered.
func (w *Watcher) record(r *Result) (isNews bool) {
	const eventLife = 30 * time.Minute // half of what an API server keeps one for
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.states[r.Source] == nil {
		w.states[r.Source] = &state{failure: w.failedBefore[r.source.UID]}
	}
	s := w.states[r.Source]
	if isNews = r.message != s.failure || r.message != "" && time.Since(s.announced) > eventLife; isNews {
		s.announced = time.Now()
	}
	s.settled, s.failure = "", r.message
	if r.State == StateFailed {
		w.queue.AddRateLimited(r.Source)
		return isNews
	}
	w.queue.Forget(r.Source)
	if s.settled = versions(r.source.Secret, r.target); r.State != StateUnchanged {
		w.writes++
	}
	return isNews
}

func (w *Watcher) ServeHTTP(reply http.ResponseWriter, _ *http.Request) {
	if !w.informer.HasSynced() {
		http.Error(reply, "the Secrets have not been listed yet", http.StatusServiceUnavailable)
		return
	}
	reply.Header().Set("Content-Type", "text/plain; version=0.0.4")
	var text bytes.Buffer // a slow reader must not hold the lock
	w.writeMetrics(&text)
	metrics.WriteProcessMetrics(&text)
	_, _ = text.WriteTo(reply)
}

func (w *Watcher) writeMetrics(to io.Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	metrics.WriteGaugeUint64(to, "keyferry_sync_sources", uint64(len(w.states)))
	metrics.WriteCounterUint64(to, "keyferry_sync_writes_total", w.writes)
	for name, s := range w.states {
		if s.failure != "" {
			metrics.WriteGaugeUint64(to, fmt.Sprintf("keyferry_sync_source_failing{source=%q}", name), 1)
		}
	}
}

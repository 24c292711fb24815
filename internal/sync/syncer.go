// Package sync writes the real Secrets that one namespace's sources ask for, once or for as long as it runs.
package sync

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/store"
	"github.com/keyferry/keyferry/internal/sync/synced"
)

// concurrentWrites keeps a large namespace from taking much of the API server.
const concurrentWrites = 8

// A Syncer serves one namespace.
type Syncer struct {
	Cluster *Cluster
	Retrier store.Retrier

	mu       sync.Mutex
	versions map[reference.Secret]string // the version of each secret that was last read
}

// Once syncs every source. Its error means that the Secrets could not be listed.
func (s *Syncer) Once(ctx context.Context) (*Report, error) {
	secrets, err := s.Cluster.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the Secrets: %w", err)
	}
	report := &Report{DryRun: s.Cluster.DryRun, Sources: s.sync(ctx, secrets, secrets.sources())}
	failed := Failures(ctx, s.Cluster.client, s.Cluster.namespace)
	for _, r := range report.Sources {
		if (r.State == StateFailed || failed[r.source.UID] != "") && ctx.Err() == nil {
			r.Problems = append(r.Problems, problemsOf(s.Cluster.announce(ctx, r))...)
		}
	}
	return report, ctx.Err()
}

// sync reads each version once, however many of the sources name it, and then writes the Secrets that differ.
func (s *Syncer) sync(ctx context.Context, secrets index, names []string) []*Result {
	results := []*Result{}
	var requests []resolve.Request
	requested := map[reference.Secret]bool{}
	for _, name := range names {
		secret := secrets.get(name)
		if secret == nil || !synced.IsSource(secret.Annotations) || secret.DeletionTimestamp != nil {
			continue
		}
		r := &Result{Source: name, Secret: synced.TargetOf(secret), source: synced.Read(secret)}
		r.target = secrets.get(r.Secret)
		if results = append(results, r); r.fail(r.source.Problems) || r.fail(r.source.Rivals(r.target, secrets.sourcesOf(r.Secret))) {
			continue
		}
		for _, request := range r.source.Plan.Requests() {
			if !requested[request.Secret] {
				requested[request.Secret] = true
				requests = append(requests, resolve.Request{Secret: request.Secret, Optional: true}) // the others go on without it
			}
		}
	}

	values := s.read(ctx, requests)
	var group errgroup.Group
	group.SetLimit(concurrentWrites)
	for _, r := range results {
		if r.State != StateFailed {
			group.Go(func() error { s.write(ctx, r, values); return nil })
		}
	}
	_ = group.Wait()
	return results
}

// read fails a secret whose version is older than the last one read, so that a lagging replica of Google's cannot undo a rotation.
// It accepts the older version the second time, since the secret may have been deleted and made again.
func (s *Syncer) read(ctx context.Context, requests []resolve.Request) resolve.Secrets {
	values := s.Retrier.ReadAll(ctx, requests)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.versions == nil {
		s.versions = map[reference.Secret]string{}
	}
	for secret, now := range values {
		if last := s.versions[secret]; store.Lags(secret, resolve.Result{Version: last}, now) {
			values[secret] = resolve.Result{Err: diag.Errorf(diag.StoreUnreachable, "Google gave version %s after %s", now.Version, last)}
			delete(s.versions, secret)
		} else if now.Err == nil {
			s.versions[secret] = now.Version
		}
	}
	return values
}

func (s *Syncer) write(ctx context.Context, r *Result, values resolve.Secrets) {
	wanted, problems := r.source.Render(values)
	switch {
	case r.fail(problems):
		return
	case r.target == nil:
		r.State = StateCreated
	case differs(r.target, wanted):
		r.State = StateUpdated
	default:
		r.State = StateUnchanged
		return
	}
	written, err := s.Cluster.apply(ctx, wanted, r.target)
	if err != nil {
		r.isRace = isRace(err)
		r.fail(diag.List{explain(err, wanted)})
		return
	}
	r.target = written
}

// An index holds a namespace's Secrets, and finds sources by the Secret that they name.
type index struct {
	cache.Indexer
	namespace string
}

const byTarget = "target"

var indexers = cache.Indexers{byTarget: func(object any) ([]string, error) {
	if secret := object.(*corev1.Secret); synced.IsSource(secret.Annotations) {
		return []string{synced.TargetOf(secret)}, nil
	}
	return nil, nil
}}

// get returns nil if there is no such Secret.
func (in index) get(name string) *corev1.Secret {
	object, _, _ := in.GetByKey(in.namespace + "/" + name)
	secret, _ := object.(*corev1.Secret)
	return secret
}

func (in index) sourcesOf(target string) (names []string) {
	objects, _ := in.ByIndex(byTarget, target)
	for _, object := range objects {
		names = append(names, object.(*corev1.Secret).Name)
	}
	return names
}

func (in index) sources() (names []string) {
	for _, target := range in.ListIndexFuncValues(byTarget) {
		names = append(names, in.sourcesOf(target)...)
	}
	slices.Sort(names)
	return names
}

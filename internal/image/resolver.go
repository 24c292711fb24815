// Package image reads an image's ENTRYPOINT and CMD from its registry.
//
// Any caller can make the webhook look up any name, so a Policy says where lookups
// may go, and every size, chain and count here has a bound.
package image

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/oci"
)

const (
	// tagLifetime is how long a tag is cached before the registry is asked again.
	tagLifetime = time.Minute
	// staleLifetime covers an outage, or a sixth of Docker Hub's rate-limit window.
	staleLifetime = time.Hour
	// staleWait is how long a Pod waits for the registry when a cached answer exists.
	staleWait = 2 * time.Second
	// defaultTimeout is for a caller with no deadline of its own.
	defaultTimeout = 30 * time.Second

	// With maxArgvBytes, the cache holds 16 MiB at worst.
	cacheEntries = 1024
)

// A Resolver implements inject.Images. It is safe for concurrent use.
type Resolver struct {
	policy    Policy
	transport http.RoundTripper
	cache     *lru.Cache[string, answer]
	flights   singleflight.Group
	slots     *slots
	now       func() time.Time
}

// An answer is what a registry said, and when.
type answer struct {
	inject.Image
	fetched  time.Time
	mirrored bool      // it is the mirror's
	hung     time.Time // when the registry last let a lookup time out, if the mirror then answered
}

// A key names a lookup.
type key struct {
	registry string
	image    string // with the architecture
}

// New returns a Resolver that keeps to the policy.
func New(policy Policy) *Resolver {
	cache, _ := lru.New[string, answer](cacheEntries) // it fails only on a size below one
	r := &Resolver{policy: policy, cache: cache, slots: newSlots(), now: time.Now, transport: http.DefaultTransport}
	if !policy.Workstation {
		r.transport = newGuard(&r.policy, net.DefaultResolver.LookupNetIP, new(net.Dialer).DialContext, nil)
	}
	return r
}

// Lookup returns what the image runs. It returns when ctx ends, if not before.
func (r *Resolver) Lookup(ctx context.Context, q inject.Query) (inject.Image, error) {
	ref, err := oci.ParseName(q.Image)
	if err == nil {
		err = r.policy.check(ref)
	}
	if err != nil {
		return inject.Image{}, err
	}
	key := key{ref.Host, q.Architecture + " " + ref.Host + "/" + ref.Repository + " " + ref.Version}
	known, cached := r.cache.Get(key.image)
	age := r.now().Sub(known.fetched)
	if cached && (ref.IsPinned() || age < tagLifetime && !q.Current) {
		return known.Image, nil
	}

	var giveUp <-chan time.Time
	hasFallback := cached && age < staleLifetime
	if hasFallback {
		giveUp = time.After(staleWait)
	}
	fresh, err := r.share(ctx, key, giveUp, func(ctx context.Context) (answer, error) {
		if latest, ok := r.cache.Get(key.image); ok && latest.fetched.After(known.fetched) {
			return latest, nil // another caller's lookup has ended since we read the cache
		}
		return r.fetch(ctx, ref, q.Architecture, known)
	})
	if hasFallback && errors.Is(err, oci.ErrUnavailable) {
		older := known.Image // the lookup may still be using known
		older.Stale = fmt.Errorf("%w, so its entrypoint is as of %s ago", err, age.Round(time.Second))
		return older, nil
	}
	return fresh, err
}

// A fetchFunc asks a registry about one image.
type fetchFunc func(context.Context) (answer, error)

// share runs one lookup for all who ask for key meanwhile, and caches its answer.
func (r *Resolver) share(ctx context.Context, key key, giveUp <-chan time.Time, lookup fetchFunc) (inject.Image, error) {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(defaultTimeout)
	}
	for ctx.Err() == nil && time.Now().Before(deadline) {
		flight := r.flights.DoChan(key.image, func() (any, error) {
			// The lookup continues if its caller gives up, since others may be waiting.
			ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
			defer cancel()
			return r.run(ctx, key, lookup)
		})
		select {
		case result := <-flight:
			if errors.Is(result.Err, errTooSlow) {
				continue // its first caller may have had less time than we have
			}
			return result.Val.(inject.Image), result.Err
		case <-giveUp:
		case <-ctx.Done():
		}
		break
	}
	return inject.Image{}, errTooSlow
}

func (r *Resolver) run(ctx context.Context, key key, lookup fetchFunc) (image inject.Image, err error) {
	defer func() {
		// On this goroutine a panic would end the process, and the input is untrusted.
		if recover() != nil {
			err = errors.New("the registry's answer could not be read")
		}
	}()
	release, err := r.slots.take(ctx, key.registry)
	if err != nil {
		return inject.Image{}, err
	}
	defer release()

	found, err := lookup(ctx)
	switch {
	case err == nil:
		found.fetched = r.now()
		r.cache.Add(key.image, found)
	case ctx.Err() != nil:
		err = errTooSlow
	case !errors.Is(err, oci.ErrUnavailable):
		r.cache.Remove(key.image) // it is gone or withdrawn, so a later outage must not bring it back
	}
	return found.Image, err
}

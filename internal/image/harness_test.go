package image

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/testing/testcert"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// publicAddr is in a range kept for documentation. Like every address here, it is only ever given to the fake dialer.
const publicAddr = "203.0.113.7"

// A world is one loopback server that plays every host, behind a fake resolver and a fake dialer.
type world struct {
	*testing.T
	*Resolver
	registries sync.Map          // of http.Handler, by host
	addresses  map[string]string // by host; others have publicAddr
	always     bool              // lookups are for imagePullPolicy: Always

	mu        sync.Mutex
	clock     time.Time
	requests  []string // "METHOD HOST/PATH"
	dialed    []string
	intercept func(http.ResponseWriter, *http.Request) (handled bool)
}

func newWorld(t *testing.T, policy Policy) *world {
	w := &world{T: t, Resolver: New(policy), addresses: map[string]string{}, clock: time.Now()}
	cert := testcert.New("index.docker.io", "quay.io", "*.gcr.io", "*.pkg.dev", "*.example.com")
	server := httptest.NewUnstartedServer(w)
	server.TLS, server.Config.ErrorLog = cert.ServerConfig(), log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	resolve := func(_ context.Context, _, host string) (addrs []netip.Addr, _ error) {
		list, known := w.addresses[host]
		if _, err := netip.ParseAddr(host); err == nil {
			list = host
		} else if !known {
			list = publicAddr
		}
		for addr := range strings.FieldsSeq(list) {
			addrs = append(addrs, netip.MustParseAddr(addr))
		}
		return addrs, nil
	}
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		w.locked(func() { w.dialed = append(w.dialed, address) })
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}
	w.transport = newGuard(&w.policy, resolve, dial, cert.ClientConfig())
	w.now = func() (now time.Time) {
		w.locked(func() { now = w.clock })
		return now
	}
	return w
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) advance(d time.Duration) { w.locked(func() { w.clock = w.clock.Add(d) }) }

func (w *world) setIntercept(f func(http.ResponseWriter, *http.Request) bool) {
	w.locked(func() { w.intercept = f })
}

func (w *world) failWith(status int) {
	w.setIntercept(func(rw http.ResponseWriter, _ *http.Request) bool {
		http.Error(rw, "the server's own words", status)
		return true
	})
}

// count returns how many requests so far have had all these words.
func (w *world) count(words ...string) (n int) {
	w.locked(func() {
		for _, request := range w.requests {
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(request, word) }) {
				n++
			}
		}
	})
	return n
}

func (w *world) registry(host string) http.Handler {
	handler, _ := w.registries.LoadOrStore(host, registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	return handler.(http.Handler)
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	var intercept func(http.ResponseWriter, *http.Request) bool
	w.locked(func() { w.requests, intercept = append(w.requests, r.Method+" "+r.Host+r.URL.Path), w.intercept })
	if intercept == nil || !intercept(rw, r) {
		w.registry(r.Host).ServeHTTP(rw, r)
	}
}

// RoundTrip reaches the registries directly, for pushes.
func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	if r.Body == nil {
		r.Body = http.NoBody
	}
	w.registry(r.URL.Host).ServeHTTP(recorder, r)
	res := recorder.Result()
	res.Request = r
	return res, nil
}

// image returns an image for OS/ARCH with one word as its ENTRYPOINT.
func (w *world) image(platform, entrypoint string) v1.Image {
	os, arch, _ := strings.Cut(platform, "/")
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: os, Architecture: arch,
		Config: v1.Config{Entrypoint: []string{entrypoint}, Cmd: []string{"serve"}}})
	check(w.T, err)
	return image
}

func (w *world) put(image string, artifact remote.Taggable) {
	ref, err := name.ParseReference(image)
	check(w.T, err)
	check(w.T, remote.Push(ref, artifact, remote.WithTransport(w)))
}

func (w *world) push(image, entrypoint string) { w.put(image, w.image("linux/amd64", entrypoint)) }

// want looks an image up, and checks that the outcome in words has every phrase.
func (w *world) want(image string, phrases ...string) {
	w.Helper()
	image, architecture, _ := strings.Cut(image, " on ")
	found, err := w.Lookup(w.Context(), inject.Query{Image: image, Architecture: architecture, Current: w.always})
	got := fmt.Sprintf("%s %s stale: %v; error: %v", found.Entrypoint.Entrypoint, found.Cmd, found.Stale, err)
	for _, phrase := range phrases {
		if !strings.Contains(got, phrase) || strings.Contains(got, "own words") {
			w.Errorf("%.60s: want %q in: %s", image, phrase, got)
		}
	}
}

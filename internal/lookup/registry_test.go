package lookup

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/keyferry/keyferry/internal/oci"
	"github.com/keyferry/keyferry/internal/testing/testcert"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A world is one registry on loopback that plays every host.
type world struct {
	*testing.T
	transport http.RoundTripper
	registry  http.Handler

	mu        sync.Mutex
	intercept func(http.ResponseWriter, *http.Request) (handled bool)
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, registry: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	cert := testcert.New("index.docker.io", "*.pkg.dev", "*.example.com", "cdn.r.example.com")
	server := httptest.NewUnstartedServer(w)
	server.TLS = cert.ServerConfig()
	server.StartTLS()
	t.Cleanup(server.Close)
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}
	w.transport = &http.Transport{TLSClientConfig: cert.ClientConfig(), DialContext: dial}
	return w
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *world) setIntercept(f func(http.ResponseWriter, *http.Request) bool) {
	w.locked(func() { w.intercept = f })
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	var intercept func(http.ResponseWriter, *http.Request) bool
	if w.locked(func() { intercept = w.intercept }); intercept == nil || !intercept(rw, r) {
		w.registry.ServeHTTP(rw, r)
	}
}

// tokenLogin plays a registry that sends its callers to realm for a token.
func tokenLogin(realm, user, password string) func(http.ResponseWriter, *http.Request) bool {
	return func(rw http.ResponseWriter, r *http.Request) bool {
		gotUser, gotPassword, _ := r.BasicAuth()
		isAsked := r.FormValue("service") == "a, b" && r.FormValue("scope") == "repository:shop/app:pull"
		switch {
		case r.URL.Path == "/token" && isAsked && gotUser == user && gotPassword == password:
			fmt.Fprint(rw, `{"token": "let-in"}`)
		case r.Header.Get("Authorization") != "Bearer let-in":
			rw.Header().Add("WWW-Authenticate", `Negotiate`)
			rw.Header().Add("WWW-Authenticate", `Bearer realm="https://`+realm+`/token",service="a, b"`)
			rw.WriteHeader(http.StatusUnauthorized)
		default:
			return false
		}
		return true
	}
}

func (w *world) requireLogin(realm, user, password string) {
	w.setIntercept(tokenLogin(realm, user, password))
}

// image returns an image for OS/ARCH with one word as its ENTRYPOINT.
func (w *world) image(platform, entrypoint string) v1.Image {
	os, arch, _ := strings.Cut(platform, "/")
	config := &v1.ConfigFile{OS: os, Architecture: arch, Config: v1.Config{Entrypoint: []string{entrypoint}}}
	image, err := mutate.ConfigFile(empty.Image, config)
	check(w.T, err)
	return image
}

// index has an image for each platform, with the platform as its ENTRYPOINT.
func (w *world) index(platforms ...string) (index v1.ImageIndex) {
	index = empty.Index
	for _, platform := range platforms {
		p, err := v1.ParsePlatform(platform)
		check(w.T, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: w.image(platform, platform), Descriptor: v1.Descriptor{Platform: p}})
	}
	return index
}

func (w *world) put(image string, artifact remote.Taggable) {
	ref, err := name.ParseReference(image)
	check(w.T, err)
	check(w.T, remote.Push(ref, artifact, remote.WithTransport(w.transport)))
}

func (w *world) push(image, entrypoint string) { w.put(image, w.image("linux/amd64", entrypoint)) }

func TestTheNodesPlatformIsRead(t *testing.T) {
	w := newWorld(t)
	own := "linux/" + runtime.GOARCH
	all := w.index("unknown/unknown", "windows/"+runtime.GOARCH, "linux/s390x", own)
	for _, c := range []struct {
		artifact remote.Taggable
		want     string
	}{
		{all, "[" + own + "]"},
		{mutate.IndexMediaType(all, types.DockerManifestList), "[" + own + "]"},
		{mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: all}), "[" + own + "]"},
		{w.index("linux/s390x"), "[linux/s390x]"},
		{w.index("windows/amd64"), "not a Linux image"},
		{w.image("windows/amd64", "app.exe"), "not a Linux image"},
	} {
		w.put("r.example.com/app", c.artifact)
		if got := w.inPod("r.example.com/app", nil); !strings.Contains(got, c.want) {
			t.Errorf("want %s in: %s", c.want, got)
		}
	}
}

func TestBlobsStorageGetsNoToken(t *testing.T) {
	w := newWorld(t)
	w.push("r.example.com/shop/app", "stored")
	login := tokenLogin("auth.example.com", "", "")
	w.setIntercept(func(rw http.ResponseWriter, r *http.Request) bool {
		switch {
		case r.Host == "cdn.r.example.com" && r.Header.Get("Authorization") != "":
			rw.WriteHeader(http.StatusBadRequest)
		case r.Host == "cdn.r.example.com":
			return false
		case login(rw, r):
		case strings.Contains(r.URL.Path, "/blobs/"):
			http.Redirect(rw, r, "https://cdn.r.example.com"+r.URL.Path, http.StatusTemporaryRedirect)
		default:
			return false
		}
		return true
	})
	if got := w.inPod("r.example.com/shop/app", nil); got != "[stored] [] <nil>" {
		t.Error(got)
	}
}

func TestBadAnswersAreNotQuoted(t *testing.T) {
	w := newWorld(t)
	w.push("r.example.com/app", "good")
	const private = "own-words"
	answer := func(status int, body string) http.HandlerFunc {
		return func(rw http.ResponseWriter, _ *http.Request) { http.Error(rw, body, status) }
	}
	for want, blob := range map[string]http.Handler{
		"cut short":                   answer(http.StatusOK, `{"config": {"Entrypoint": ["`+private+`"]}}`), // not the digest's
		"cannot be read":              answer(http.StatusOK, private),
		"over 2 MiB":                  answer(http.StatusOK, strings.Repeat(private, oci.MaxReplyBytes/4)),
		"unavailable (HTTP 503)":      answer(http.StatusServiceUnavailable, private),
		"answers HTTP 418":            answer(http.StatusTeapot, private),
		"redirects more than 5 times": http.RedirectHandler("/blobs/x?signature="+private, http.StatusFound),
	} {
		w.setIntercept(func(rw http.ResponseWriter, r *http.Request) bool {
			isBlob := strings.Contains(r.URL.Path, "/blobs/")
			if isBlob {
				blob.ServeHTTP(rw, r)
			}
			return isBlob
		})
		if got := w.inPod("r.example.com/app", nil); !strings.Contains(got, want) || strings.Contains(got, private) {
			t.Errorf("want %q in: %.300s", want, got)
		}
	}
}

package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/oci"
	"github.com/keyferry/keyferry/internal/version"
)

const (
	// maxArgvBytes bounds what one image adds to the cache and to a Pod.
	maxArgvBytes = 16 << 10

	// These bound all the replies of one lookup. Real ones have tens of kB, and a few hundred values.
	// Values are counted because each takes more memory than its text.
	maxReplyBytes  = 2 << 20
	maxReplyValues = 20_000
)

func unusable(format string, args ...any) error {
	return oci.UnusableError(fmt.Sprintf(format, args...))
}

// read asks one registry about an image. If the name still leads to known's digest, it returns known.
func read(ctx context.Context, ref name.Reference, auth authn.Authenticator, carrier http.RoundTripper,
	architecture string, known inject.Image) (inject.Image, error) {
	repo, err := connect(ctx, ref.Context(), auth, carrier)
	if err != nil {
		return inject.Image{}, err
	}
	// Docker Hub does not count a HEAD against its rate limit.
	if known.Digest != "" {
		header, _, err := repo.call(ctx, http.MethodHead, "manifests/"+ref.Identifier())
		if err == nil && header.Get("Docker-Content-Digest") == known.Digest {
			return known, nil
		}
	}
	fetch := func(path string) ([]byte, error) {
		_, body, err := repo.call(ctx, http.MethodGet, path)
		return body, err
	}
	e, digest, err := oci.ReadEntrypoint(fetch, ref.Identifier(), architecture)
	switch {
	case err != nil:
		return inject.Image{}, err
	case e.Size() > maxArgvBytes:
		return inject.Image{}, unusable("its ENTRYPOINT and CMD are over %d KiB", maxArgvBytes>>10)
	}
	return inject.Image{Entrypoint: e, Digest: digest}, nil
}

// A repository is one that we have logged in to.
type repository struct {
	name.Repository
	client *http.Client
}

// connect uses only the library's transport. Its package remote would link the code for layers, which delays every cold start.
func connect(ctx context.Context, repo name.Repository, auth authn.Authenticator, carrier http.RoundTripper) (repository, error) {
	carrier = transport.NewRetry(&meter{RoundTripper: carrier},
		transport.WithRetryBackoff(transport.Backoff{Duration: 100 * time.Millisecond, Jitter: 1, Steps: 2}),
		transport.WithRetryPredicate(isFleeting),
		transport.WithRetryStatusCodes(http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
			http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout),
	)
	carrier = transport.NewUserAgent(carrier, "keyferry/"+version.String())
	carrier, err := transport.NewWithContext(ctx, repo.Registry, auth, carrier, []string{repo.Scope(transport.PullScope)})
	return repository{repo, &http.Client{Transport: carrier}}, err
}

// isFleeting reports whether a request is worth a second try at once.
func isFleeting(err error) bool {
	_, hasRetryStatus := errors.AsType[*transport.Error](err)
	return hasRetryStatus || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

func (r repository) call(ctx context.Context, method, path string) (http.Header, []byte, error) {
	u := url.URL{Scheme: r.Scheme(), Host: r.RegistryStr(), Path: "/v2/" + r.RepositoryStr() + "/" + path}
	req, err := http.NewRequestWithContext(ctx, method, u.String(), nil)
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Accept", oci.Accept)
	res, err := r.client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer res.Body.Close()
	if err := transport.CheckError(res, http.StatusOK); err != nil {
		return nil, nil, err
	}
	body, err := io.ReadAll(res.Body)
	return res.Header, body, err
}

// A meter carries the requests of one lookup, and ends it once the replies are too large.
type meter struct {
	http.RoundTripper
	bytes, values atomic.Int64
}

func (m *meter) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := m.RoundTripper.RoundTrip(req)
	if err == nil {
		res.Body = meteredBody{res.Body, m}
	}
	return res, err
}

type meteredBody struct {
	io.ReadCloser
	meter *meter
}

func (b meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	switch {
	case b.meter.bytes.Add(int64(n)) > maxReplyBytes:
		return 0, unusable("the registry's answer is over %d MiB", maxReplyBytes>>20)
	case b.meter.values.Add(int64(bytes.Count(p[:n], []byte(",")))) > maxReplyValues:
		return 0, unusable("the registry's answer has over %d values", maxReplyValues)
	}
	return n, err
}

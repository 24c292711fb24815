package oci

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/keyferry/keyferry/internal/version"
)

const (
	// MaxReplyBytes and MaxReplyValues bound all the replies to one Client. Real ones have tens of kB, and a few hundred values.
	MaxReplyBytes = 2 << 20
	// MaxReplyValues is needed because a value takes more memory than its text.
	MaxReplyValues = 20_000

	// Registries redirect once, to a CDN; registry.k8s.io does it twice.
	maxRedirects = 5
	retryPause   = 100 * time.Millisecond

	manifestTypes = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " +
		"application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json"
)

// A Client makes one lookup of one image, with one login, by the OCI distribution API.
type Client struct {
	Name  Name
	Login Login
	// Transport carries every request: to the registry, its token realm and wherever they redirect.
	Transport http.RoundTripper

	scheme        string // empty until the registry has been called
	authorization string // the answer to its challenge
	bytes, values int    // in the replies so far
}

type request struct {
	method                      string
	url                         url.URL
	accept, authorization, form string
}

type reply struct {
	status     int
	body       []byte
	digest     string   // as the registry states it
	challenges []string // if the host that was asked wants a login
}

// Digest returns the digest that the name leads to, or "" if the registry does not say.
// It costs a HEAD, which Docker Hub does not count against its rate limit.
func (c *Client) Digest(ctx context.Context) (string, error) {
	got, err := c.fetch(ctx, http.MethodHead, "manifests/"+c.Name.Version)
	return got.digest, err
}

// fetch asks for a path under the repository, and logs in if it is asked to.
func (c *Client) fetch(ctx context.Context, method, path string) (reply, error) {
	got, err := c.call(ctx, method, path)
	if err != nil || got.challenges == nil {
		return got, err
	}
	if c.authorization, err = c.answer(ctx, got.challenges); err != nil {
		return reply{}, err
	}
	return c.call(ctx, method, path)
}

func (c *Client) call(ctx context.Context, method, path string) (reply, error) {
	u := url.URL{Scheme: cmp.Or(c.scheme, "https"), Host: c.Name.Host, Path: "/v2/" + c.Name.Repository + "/" + path}
	r := request{method: method, url: u, accept: manifestTypes, authorization: c.authorization}
	got, err := c.send(ctx, r)
	if errors.Is(err, ErrUnavailable) && c.scheme == "" && isLocal(u.Host) {
		r.url.Scheme = "http"
		plain, plainErr := c.send(ctx, r)
		// A TLS server answers plain HTTP with 400, which would hide why HTTPS failed.
		if plainErr != nil || plain.status == http.StatusBadRequest {
			return got, err
		}
		got, err = plain, nil
	}
	c.scheme = r.url.Scheme
	return got, err
}

// send makes a request, and once more if the failure is worth a second try at once.
func (c *Client) send(ctx context.Context, r request) (reply, error) {
	got, err := c.sendOnce(ctx, r)
	wasDropped := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
	if !wasDropped && !errors.Is(statusError(got.status), ErrUnavailable) {
		return got, err
	}
	select {
	case <-time.After(retryPause + rand.N(retryPause)): //nolint:gosec // jitter
		return c.sendOnce(ctx, r)
	case <-ctx.Done():
		return got, err
	}
}

func (c *Client) sendOnce(ctx context.Context, r request) (reply, error) {
	if r.authorization != "" || r.form != "" {
		if err := c.checkRecipient(r.url); err != nil {
			return reply{}, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), strings.NewReader(r.form))
	if err != nil {
		return reply{}, errUnreadable // a Name is a valid URL, so this is a realm
	}
	req.Header = http.Header{"Accept": {r.accept}, "User-Agent": {"keyferry/" + version.String()}}
	if r.authorization != "" {
		req.Header.Set("Authorization", r.authorization)
	}
	if r.form != "" {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	client := http.Client{Transport: c.Transport, CheckRedirect: checkRedirect}
	res, err := client.Do(req)
	if stopped, ok := errors.AsType[forbiddenError](err); ok {
		return reply{}, stopped
	} else if err != nil {
		return reply{}, fmt.Errorf("%w (%.200w)", ErrUnavailable, errors.Unwrap(err)) // always a *url.Error
	}
	defer res.Body.Close()

	got := reply{status: res.StatusCode}
	if got.status == http.StatusUnauthorized && isSameOrigin(res.Request.URL, req.URL) {
		got.challenges = res.Header.Values("WWW-Authenticate")
	}
	if got.status != http.StatusOK {
		_, _ = io.CopyN(io.Discard, res.Body, 64<<10) // so that the connection can be used again
		return got, nil
	}
	got.digest = res.Header.Get("Docker-Content-Digest")
	got.body, err = c.readBounded(res.Body)
	return got, err
}

func (c *Client) readBounded(r io.Reader) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r, int64(MaxReplyBytes-c.bytes+1)))
	c.bytes += len(body)
	c.values += bytes.Count(body, []byte(","))
	switch {
	case c.bytes > MaxReplyBytes:
		return nil, UnusableError(fmt.Sprintf("the registry's answer is over %d MiB", MaxReplyBytes>>20))
	case c.values > MaxReplyValues:
		return nil, UnusableError(fmt.Sprintf("the registry's answer has over %d values", MaxReplyValues))
	case err != nil:
		return nil, errUnreadable
	}
	return body, nil
}

// checkRedirect keeps credentials to the host that was asked, since a blob's redirect leads to someone else's storage.
// net/http would pass them on to a subdomain, another port, or plain HTTP.
func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) > maxRedirects:
		return Forbidden("the registry redirects more than %d times", maxRedirects)
	case isSameOrigin(next.URL, via[0].URL):
		return nil
	case next.Method == http.MethodPost:
		return Forbidden("the registry redirects our credentials to %s", next.URL.Host)
	}
	next.Header.Del("Authorization")
	return nil
}

func isSameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.TrimSuffix(a.Host, ":443") == strings.TrimSuffix(b.Host, ":443")
}

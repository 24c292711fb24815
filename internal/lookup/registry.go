package lookup

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/keyferry/keyferry/internal/google"
	"github.com/keyferry/keyferry/internal/oci"
)

const (
	// maxReplyBytes suits the installer, which has the app's memory limit. Real replies have tens of kB.
	maxReplyBytes = 2 << 20
	// Registries redirect once, to a CDN; registry.k8s.io does it twice.
	maxRedirects = 5
)

// No error here quotes a registry's body, or a URL, which may be signed.
var (
	// errUnavailable is a failure that may pass.
	errUnavailable = errors.New("the registry is unavailable")
	errUnreadable  = fmt.Errorf("%w (%w)", errUnavailable, oci.ErrUnreadable)
	errNoSuchImage = errors.New("the registry has no such image (HTTP 404)")
	// errRefused is also what most registries say of an image that does not exist.
	errRefused = errors.New("it does not exist, or it is private")
)

// A repository makes the GETs of the OCI distribution API for one image, with one login.
type repository struct {
	image     image
	login     login
	transport http.RoundTripper

	scheme        string // empty until the registry has been called
	authorization string // the answer to its challenge
}

// get returns the body at a path under the repository, and logs in if it is asked to.
func (r *repository) get(ctx context.Context, path string) ([]byte, error) {
	got, err := r.call(ctx, path)
	if err == nil && got.challenges != nil {
		if r.authorization, err = r.answer(ctx, got.challenges); err == nil {
			got, err = r.call(ctx, path)
		}
	}
	if err != nil {
		return nil, err
	}
	return got.body, got.err()
}

func (r *repository) call(ctx context.Context, path string) (reply, error) {
	u := url.URL{Scheme: cmp.Or(r.scheme, "https"), Host: r.image.host, Path: "/v2/" + r.image.repository + "/" + path}
	got, err := r.send(ctx, u, oci.Accept, r.authorization)
	if errors.Is(err, errUnavailable) && r.scheme == "" && isLocal(u.Host) {
		u.Scheme = "http"
		// A TLS server answers plain HTTP with 400, which would hide why HTTPS failed.
		if plain, plainErr := r.send(ctx, u, oci.Accept, ""); plainErr == nil && plain.status != http.StatusBadRequest {
			got, err = plain, nil
		}
	}
	r.scheme = u.Scheme
	return got, err
}

// answer returns the Authorization header that a registry's challenges ask for.
func (r *repository) answer(ctx context.Context, challenges []string) (string, error) {
	var basic string
	if r.login != (login{}) {
		basic = "Basic " + base64.StdEncoding.EncodeToString([]byte(r.login.username+":"+r.login.password))
	}
	bearer := bearerParameters(challenges)
	if bearer["realm"] == "" {
		return basic, nil
	}
	realm, err := url.Parse(bearer["realm"])
	if err != nil {
		return "", errUnreadable
	}
	if r.login.isGoogleToken && !isGoogle(realm.Host) {
		return "", fmt.Errorf("the registry wants our credentials sent to %s, which is not Google's", realm.Host)
	}
	query := realm.Query()
	query.Set("scope", "repository:"+r.image.repository+":pull")
	if service := bearer["service"]; service != "" {
		query.Set("service", service)
	}
	realm.RawQuery = query.Encode()

	got, err := r.send(ctx, *realm, "application/json", basic)
	if err != nil || got.status != http.StatusOK {
		return "", cmp.Or(err, got.err())
	}
	var grant struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	if json.Unmarshal(got.body, &grant) != nil {
		return "", errUnreadable
	}
	return "Bearer " + cmp.Or(grant.AccessToken, grant.Token), nil
}

// bearerParameters reads a challenge such as: Bearer realm="https://auth.docker.io/token",service="registry.docker.io".
func bearerParameters(challenges []string) map[string]string {
	parameters, parameter := map[string]string{}, regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^\s,]+))`)
	for _, challenge := range challenges {
		if scheme, rest, _ := strings.Cut(challenge, " "); strings.EqualFold(scheme, "Bearer") {
			for _, match := range parameter.FindAllStringSubmatch(rest, -1) {
				name := strings.ToLower(match[1])
				parameters[name] = cmp.Or(parameters[name], match[2], match[3])
			}
		}
	}
	return parameters
}

// send makes a GET. Only u's own host gets the authorization, over HTTPS: a blob's redirect leads to someone else's storage.
func (r *repository) send(ctx context.Context, u url.URL, accept, authorization string) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return reply{}, fmt.Errorf("%q is not a host", u.Host)
	}
	req.Header = http.Header{"Accept": {accept}, "User-Agent": {google.UserAgent()}}
	if authorization != "" {
		if u.Scheme != "https" {
			return reply{}, fmt.Errorf("%s is not reached by https, so no pull secret is sent to it", u.Host)
		}
		req.Header.Set("Authorization", authorization)
	}
	client := http.Client{Transport: r.transport, CheckRedirect: checkRedirect}
	res, err := client.Do(req)
	if err != nil {
		return reply{}, fmt.Errorf("%w (%.200s)", errUnavailable, errors.Unwrap(err).Error()) // always a *url.Error
	}
	defer res.Body.Close()

	got := reply{status: res.StatusCode}
	if got.status == http.StatusUnauthorized && res.Request.URL.Host == u.Host {
		got.challenges = res.Header.Values("WWW-Authenticate")
	}
	if got.body, err = io.ReadAll(io.LimitReader(res.Body, maxReplyBytes+1)); err != nil {
		return reply{}, errUnreadable
	}
	if len(got.body) > maxReplyBytes {
		return reply{}, fmt.Errorf("the registry's answer is over %d MiB", maxReplyBytes>>20)
	}
	return got, nil
}

// checkRedirect is stricter than net/http, which passes the authorization on to a subdomain, another port, or plain HTTP.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
		next.Header.Del("Authorization")
	}
	if len(via) > maxRedirects {
		return errors.New("it redirects too often")
	}
	return nil
}

type reply struct {
	status     int
	body       []byte
	challenges []string // if the host that was asked wants a login
}

func (r reply) err() error {
	switch {
	case r.status == http.StatusOK:
		return nil
	case r.status == http.StatusTooManyRequests:
		return fmt.Errorf("%w (HTTP 429, a rate limit)", errUnavailable)
	case r.status >= http.StatusInternalServerError, r.status == http.StatusRequestTimeout:
		return fmt.Errorf("%w (HTTP %d)", errUnavailable, r.status)
	case r.status == http.StatusNotFound:
		return errNoSuchImage
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden:
		return fmt.Errorf("%w (HTTP %d)", errRefused, r.status)
	}
	return fmt.Errorf("the registry answers HTTP %d", r.status)
}

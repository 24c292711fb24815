package lookup

import (
	"cmp"
	"context"
	"crypto/sha256"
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
)

const (
	// maxReplyBytes suits the installer, which has the app's memory limit. Real replies have tens of kB.
	maxReplyBytes = 2 << 20
	// Registries redirect once, to a CDN; registry.k8s.io does it twice.
	maxRedirects = 5
)

const manifestTypes = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " +
	"application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json"

// No error here quotes a registry's body, or a URL, which may be signed.
var (
	// errUnavailable is a failure that may pass.
	errUnavailable = errors.New("the registry is unavailable")
	errUnreadable  = fmt.Errorf("%w (its answer was cut short, or cannot be read)", errUnavailable)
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

// get decodes a manifest or a blob, and checks it if id is a digest.
func (r *repository) get(ctx context.Context, kind, id string, into any) error {
	res, err := r.call(ctx, kind+"/"+id)
	if err == nil && res.StatusCode == http.StatusUnauthorized && res.Request.URL.Host == r.image.host {
		_ = res.Body.Close()
		if r.authorization, err = r.answer(ctx, res.Header.Values("WWW-Authenticate")); err != nil {
			return err
		}
		res, err = r.call(ctx, kind+"/"+id)
	}
	if err != nil {
		return err
	}
	body, err := decode(res, into)
	if err == nil && strings.HasPrefix(id, "sha256:") && id != fmt.Sprintf("sha256:%x", sha256.Sum256(body)) {
		return fmt.Errorf("%w (its answer does not match the digest)", errUnavailable)
	}
	return err
}

func (r *repository) call(ctx context.Context, path string) (*http.Response, error) {
	u := url.URL{Scheme: cmp.Or(r.scheme, "https"), Host: r.image.host, Path: "/v2/" + r.image.repository + "/" + path}
	res, err := r.send(ctx, u, manifestTypes, r.authorization)
	if err != nil && r.scheme == "" && isLocal(u.Host) {
		u.Scheme = "http"
		// A TLS server answers plain HTTP with 400, which would hide why HTTPS failed.
		if plain, plainErr := r.send(ctx, u, manifestTypes, ""); plainErr == nil && plain.StatusCode != http.StatusBadRequest {
			res, err = plain, nil
		} else if plainErr == nil {
			_ = plain.Body.Close()
		}
	}
	r.scheme = u.Scheme
	return res, err
}

// answer returns the Authorization header that a registry's challenges ask for.
func (r *repository) answer(ctx context.Context, challenges []string) (string, error) {
	var basic string
	if r.login != (login{}) {
		basic = "Basic " + base64.StdEncoding.EncodeToString([]byte(r.login.username+":"+r.login.password))
	}
	bearer := bearerParameters(challenges)
	realm, err := url.Parse(bearer["realm"])
	if err != nil || realm.Host == "" {
		return basic, nil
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

	res, err := r.send(ctx, *realm, "application/json", basic)
	if err != nil {
		return "", err
	}
	var reply struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	_, err = decode(res, &reply)
	return "Bearer " + cmp.Or(reply.AccessToken, reply.Token), err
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
func (r *repository) send(ctx context.Context, u url.URL, accept, authorization string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, fmt.Errorf("%q is not a host", u.Host)
	}
	req.Header = http.Header{"Accept": {accept}, "User-Agent": {google.UserAgent()}}
	if authorization != "" {
		if u.Scheme != "https" {
			return nil, fmt.Errorf("%s is not reached by https, so no pull secret is sent to it", u.Host)
		}
		req.Header.Set("Authorization", authorization)
	}
	client := http.Client{Transport: r.transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Host != u.Host || next.URL.Scheme != u.Scheme {
			next.Header.Del("Authorization")
		}
		if len(via) > maxRedirects {
			return errors.New("it redirects too often")
		}
		return nil
	}}
	res, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%w (%.200s)", errUnavailable, failed.Err.Error())
	}
	return res, err
}

// decode reads and closes a reply in JSON, and returns its body.
func decode(res *http.Response, into any) ([]byte, error) {
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, statusError(res.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(res.Body, maxReplyBytes+1))
	if len(body) > maxReplyBytes {
		return nil, fmt.Errorf("the registry's answer is over %d MiB", maxReplyBytes>>20)
	}
	if err != nil || json.Unmarshal(body, into) != nil {
		return nil, errUnreadable
	}
	return body, nil
}

func statusError(status int) error {
	switch {
	case status == http.StatusTooManyRequests:
		return fmt.Errorf("%w (HTTP 429, a rate limit)", errUnavailable)
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		return fmt.Errorf("%w (HTTP %d)", errUnavailable, status)
	case status == http.StatusNotFound:
		return errNoSuchImage
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("%w (HTTP %d)", errRefused, status)
	}
	return fmt.Errorf("the registry answers HTTP %d", status)
}

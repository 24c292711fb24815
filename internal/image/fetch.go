package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"cloud.google.com/go/compute/metadata"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/oci"
)

var (
	// errUnavailable is a failure that says nothing about the image, so an older answer still stands.
	errUnavailable = errors.New("the registry is unavailable")
	errTooSlow     = fmt.Errorf("%w (no answer in time)", errUnavailable)
	errNoSuchImage = errors.New("the registry has no such image (HTTP 404)")
	// errRefused is also what most registries say of an image that does not exist.
	errRefused = errors.New("it does not exist, or it is private")
)

// fetch asks the registry. A mirror may lag behind a tag, so it is asked only if the registry cannot answer, and has not lately.
func (r *Resolver) fetch(ctx context.Context, ref name.Reference, architecture string, known answer) (answer, error) {
	mirrored := r.policy.mirrorOf(ref)
	if mirrored == nil {
		image, err := r.ask(ctx, ref, architecture, known.Image)
		return answer{Image: image}, err
	}
	// Where the registry is out of reach for good, not every Pod must wait for it.
	if r.now().Sub(known.hung) < tagLifetime {
		if image, err := r.ask(ctx, mirrored, architecture, known.Image); err == nil {
			return answer{Image: image, mirrored: true, hung: known.hung}, nil
		}
	}

	deadline, _ := ctx.Deadline()
	registryCtx, cancel := context.WithTimeout(ctx, time.Until(deadline)*2/3) // a registry that hangs must leave time for the mirror
	defer cancel()
	image, err := r.ask(registryCtx, ref, architecture, known.Image)
	_, isUnusable := errors.AsType[oci.UnusableError](err)
	hasAnswered := err == nil || isUnusable || errors.Is(err, errNoSuchImage)
	lastAnswerStands := errors.Is(err, errUnavailable) && !known.mirrored && r.now().Sub(known.fetched) < staleLifetime
	if hasAnswered || lastAnswerStands {
		return answer{Image: image}, err
	}

	second := answer{mirrored: true}
	if registryCtx.Err() != nil {
		second.hung = r.now()
	}
	var mirrorErr error
	if second.Image, mirrorErr = r.ask(ctx, mirrored, architecture, known.Image); mirrorErr != nil {
		return answer{}, err
	}
	return second, nil
}

// ask reads an image from one host.
func (r *Resolver) ask(ctx context.Context, ref name.Reference, architecture string, known inject.Image) (inject.Image, error) {
	auth, carrier, err := r.credentials(ctx, ref.Context())
	if err != nil {
		return inject.Image{}, err
	}
	image, err := read(ctx, ref, auth, carrier, architecture, known)
	err = explain(err)
	if !errors.Is(err, errRefused) {
		return image, err
	}
	if r.policy.isPrivate(ref.Context()) {
		return image, fmt.Errorf("%w, and our credentials may not read it", err)
	}
	return image, fmt.Errorf("%w, and KEYFERRY_PRIVATE_IMAGES does not list it", err)
}

// explain rewrites the library's error, which would show the caller a server's body and signed URLs.
func explain(err error) error {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[oci.UnusableError](err); ok {
		return fault
	}
	if stopped, ok := errors.AsType[forbiddenError](err); ok {
		return stopped
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%w (%.200s)", errUnavailable, failed.Err.Error())
	}
	refusal, ok := errors.AsType[*transport.Error](err)
	if !ok && errors.Is(err, errUnavailable) {
		return err
	}
	if !ok {
		return fmt.Errorf("%w (its answer was cut short, or cannot be read)", errUnavailable)
	}
	status := refusal.StatusCode
	switch {
	case status == http.StatusTooManyRequests:
		return fmt.Errorf("%w (HTTP 429, a rate limit)", errUnavailable)
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		return fmt.Errorf("%w (HTTP %d)", errUnavailable, status)
	case status == http.StatusNotFound:
		return errNoSuchImage
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return fmt.Errorf("the registry answers HTTP %d", status)
	default:
		return fmt.Errorf("%w (HTTP %d)", errRefused, status)
	}
}

// credentials returns the authenticator and the transport for a repository.
func (r *Resolver) credentials(ctx context.Context, repo name.Repository) (authn.Authenticator, http.RoundTripper, error) {
	switch {
	case !r.policy.isPrivate(repo):
		return authn.Anonymous, r.transport, nil
	case r.policy.Workstation || !matchesHost(googleHosts, repo.RegistryStr()):
		auth, err := authn.Resolve(ctx, authn.DefaultKeychain, repo)
		if err != nil {
			// The error may quote the file.
			return nil, nil, forbidden("the credentials for %s in Docker's config.json (DOCKER_CONFIG) cannot be read", repo.RegistryStr())
		}
		return auth, r.transport, nil
	}

	auth, err := googleIdentity(ctx)
	return auth, googleOnly{r.transport}, err
}

// googleIdentity asks the metadata server, which does the caching. The library's Google keychain would remember one failure as "anonymous".
func googleIdentity(ctx context.Context) (authn.Authenticator, error) {
	var token struct {
		Value string `json:"access_token"`
	}
	reply, err := metadata.GetWithContext(ctx, "instance/service-accounts/default/token")
	if err != nil || json.Unmarshal([]byte(reply), &token) != nil {
		return nil, fmt.Errorf("%w (the metadata server gave no Google token)", errUnavailable)
	}
	return &authn.Basic{Username: "oauth2accesstoken", Password: token.Value}, nil
}

// googleOnly keeps our Google token from any other token realm that a registry may name.
type googleOnly struct{ http.RoundTripper }

func (t googleOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Header.Get("Authorization") != "" && !matchesHost(googleHosts, req.URL.Host) {
		return nil, forbidden("the registry wants our credentials sent to %s, which is not Google's", req.URL.Host)
	}
	return t.RoundTripper.RoundTrip(req)
}

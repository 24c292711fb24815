package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/compute/metadata"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/oci"
)

// maxArgvBytes bounds what one image adds to the cache and to a Pod.
const maxArgvBytes = 16 << 10

var errTooSlow = fmt.Errorf("%w (no answer in time)", oci.ErrUnavailable)

// fetch asks the registry. A mirror may lag behind a tag, so it is asked only if the registry cannot answer, and has not lately.
func (r *Resolver) fetch(ctx context.Context, ref oci.Name, architecture string, known answer) (answer, error) {
	mirrored, hasMirror := r.policy.mirrorOf(ref)
	if !hasMirror {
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
	hasAnswered := err == nil || isUnusable || errors.Is(err, oci.ErrNoSuchImage)
	lastAnswerStands := errors.Is(err, oci.ErrUnavailable) && !known.mirrored && r.now().Sub(known.fetched) < staleLifetime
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
func (r *Resolver) ask(ctx context.Context, ref oci.Name, architecture string, known inject.Image) (inject.Image, error) {
	login, err := r.login(ctx, ref)
	if err != nil {
		return inject.Image{}, err
	}
	login.AllowsHTTP = true // the guard allows it only for a host that the operator listed
	image, err := read(ctx, &oci.Client{Name: ref, Login: login, Transport: r.transport}, architecture, known)
	if !errors.Is(err, oci.ErrRefused) {
		return image, err
	}
	if r.policy.isPrivate(ref) {
		return image, fmt.Errorf("%w, and our credentials may not read it", err)
	}
	return image, fmt.Errorf("%w, and KEYFERRY_PRIVATE_IMAGES does not list it", err)
}

// read returns known if the name still leads to known's digest.
func read(ctx context.Context, client *oci.Client, architecture string, known inject.Image) (inject.Image, error) {
	if known.Digest != "" {
		digest, err := client.Digest(ctx)
		if err != nil {
			return inject.Image{}, err
		}
		if digest == known.Digest {
			return known, nil
		}
	}
	e, digest, err := client.ReadEntrypoint(ctx, architecture)
	switch {
	case err != nil:
		return inject.Image{}, err
	case e.Size() > maxArgvBytes:
		return inject.Image{}, oci.UnusableError(fmt.Sprintf("its ENTRYPOINT and CMD are over %d KiB", maxArgvBytes>>10))
	}
	return inject.Image{Entrypoint: e, Digest: digest}, nil
}

func (r *Resolver) login(ctx context.Context, ref oci.Name) (oci.Login, error) {
	switch {
	case !r.policy.isPrivate(ref):
		return oci.Login{}, nil
	case r.policy.Workstation || !oci.IsGoogle(ref.Host):
		return dockerLogin(ctx, ref)
	}
	return googleLogin(ctx)
}

// dockerLogin reads Docker's config.json, and runs the credential helper that it names.
func dockerLogin(ctx context.Context, ref oci.Name) (oci.Login, error) {
	registry, _ := name.NewRegistry(ref.Host) // it has been parsed before
	var c *authn.AuthConfig
	auth, err := authn.Resolve(ctx, authn.DefaultKeychain, registry.Repo(ref.Repository))
	if err == nil {
		c, err = authn.Authorization(ctx, auth)
	}
	if err != nil { // it may quote the file
		return oci.Login{}, fmt.Errorf("the credentials for %s in Docker's config.json (DOCKER_CONFIG) cannot be read", ref.Host)
	}
	return oci.Login{Username: c.Username, Password: c.Password, IdentityToken: c.IdentityToken, RegistryToken: c.RegistryToken}, nil
}

// googleLogin asks the metadata server, which does the caching. The library's Google keychain would remember one failure as "anonymous".
func googleLogin(ctx context.Context) (oci.Login, error) {
	var token struct {
		Value string `json:"access_token"`
	}
	reply, err := metadata.GetWithContext(ctx, "instance/service-accounts/default/token")
	if err != nil || json.Unmarshal([]byte(reply), &token) != nil {
		return oci.Login{}, oci.ErrNoGoogleToken
	}
	return oci.GoogleLogin(token.Value), nil
}

package lookup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/google"
	"github.com/keyferry/keyferry/internal/oci"
)

// A reader reads images as the Pod's kubelet would. It may call any host, since the Pod can reach those anyway.
type reader struct {
	secrets   pullSecrets
	transport http.RoundTripper
}

// read tries each pull secret that matches, then no credentials, and on Google's registries the Pod's Google identity.
func (r reader) read(ctx context.Context, name string) (e contract.Entrypoint, err error) {
	image, err := parseImage(name)
	if err != nil {
		return e, err
	}
	logins := r.secrets.matching(image)
	for _, l := range append(logins, login{}) {
		e, err = readEntrypoint(ctx, &repository{image: image, login: l, transport: r.transport})
		// Some registries answer 404 to an account that may not see the image.
		if !errors.Is(err, errRefused) && !errors.Is(err, errNoSuchImage) {
			return e, err
		}
	}
	switch {
	case errors.Is(err, errNoSuchImage):
		return e, err
	case isGoogle(image.host):
		return r.readWithGoogleIdentity(ctx, image)
	case len(logins) == 0:
		return e, fmt.Errorf("%w, and none of the Pod's imagePullSecrets is for it", err)
	}
	return e, fmt.Errorf("%w, and the Pod's imagePullSecrets may not read it", err)
}

func (r reader) readWithGoogleIdentity(ctx context.Context, image image) (contract.Entrypoint, error) {
	token, err := google.MetadataToken(ctx)
	if err != nil {
		return contract.Entrypoint{}, fmt.Errorf("%w (the metadata server gave no Google token)", errUnavailable)
	}
	l := login{username: "oauth2accesstoken", password: token, isGoogleToken: true}
	e, err := readEntrypoint(ctx, &repository{image: image, login: l, transport: r.transport})
	if errors.Is(err, errRefused) {
		err = fmt.Errorf("%w, and the Pod's own Google identity, which is not its node's, lacks roles/artifactregistry.reader", err)
	}
	return e, err
}

func readEntrypoint(ctx context.Context, r *repository) (contract.Entrypoint, error) {
	fetch := func(path string) ([]byte, error) { return r.get(ctx, path) }
	e, _, err := oci.ReadEntrypoint(fetch, r.image.version, runtime.GOARCH)
	if errors.Is(err, oci.ErrUnreadable) {
		err = errUnreadable
	}
	return e, err
}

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
	image, err := oci.ParseName(name)
	if err != nil {
		return e, err
	}
	logins := r.secrets.matching(image)
	for _, l := range append(logins, oci.Login{}) {
		e, err = r.readWith(ctx, image, l)
		// Some registries answer 404 to an account that may not see the image.
		if !errors.Is(err, oci.ErrRefused) && !errors.Is(err, oci.ErrNoSuchImage) {
			return e, err
		}
	}
	switch {
	case errors.Is(err, oci.ErrNoSuchImage):
		return e, err
	case oci.IsGoogle(image.Host):
		return r.readWithGoogleIdentity(ctx, image)
	case len(logins) == 0:
		return e, fmt.Errorf("%w, and none of the Pod's imagePullSecrets is for it", err)
	}
	return e, fmt.Errorf("%w, and the Pod's imagePullSecrets may not read it", err)
}

func (r reader) readWithGoogleIdentity(ctx context.Context, image oci.Name) (contract.Entrypoint, error) {
	token, err := google.MetadataToken(ctx)
	if err != nil {
		return contract.Entrypoint{}, oci.ErrNoGoogleToken
	}
	e, err := r.readWith(ctx, image, oci.GoogleLogin(token))
	if errors.Is(err, oci.ErrRefused) {
		err = fmt.Errorf("%w, and the Pod's own Google identity, which is not its node's, lacks roles/artifactregistry.reader", err)
	}
	return e, err
}

func (r reader) readWith(ctx context.Context, image oci.Name, login oci.Login) (contract.Entrypoint, error) {
	client := oci.Client{Name: image, Login: login, Transport: r.transport}
	e, _, err := client.ReadEntrypoint(ctx, runtime.GOARCH)
	return e, err
}

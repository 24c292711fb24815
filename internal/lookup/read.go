package lookup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/google"
)

var errNotLinux = errors.New("it is not a Linux image")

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

// A manifest is an index if it has Manifests, and otherwise one platform's image.
type manifest struct {
	Manifests []descriptor
	Config    descriptor
}

type descriptor struct {
	Digest   string
	Platform *struct{ OS, Architecture string }
}

func readEntrypoint(ctx context.Context, r *repository) (contract.Entrypoint, error) {
	id, err := configDigest(ctx, r)
	if err != nil {
		return contract.Entrypoint{}, err
	}
	var file struct {
		OS     string
		Config contract.Entrypoint
	}
	if err := r.get(ctx, "blobs", id, &file); err != nil {
		return contract.Entrypoint{}, err
	}
	if file.OS != "linux" && file.OS != "" {
		return contract.Entrypoint{}, errNotLinux
	}
	return file.Config, nil
}

func configDigest(ctx context.Context, r *repository) (string, error) {
	id := r.image.version
	for range 3 { // an index may hold an index
		var m manifest
		err := r.get(ctx, "manifests", id, &m)
		switch {
		case err != nil:
			return "", err
		case m.Config.Digest != "":
			return m.Config.Digest, nil
		case m.Manifests == nil:
			return "", errors.New("its manifest is of neither Docker's schema 2 nor OCI's")
		}
		if id, err = choosePlatform(m.Manifests); err != nil {
			return "", err
		}
	}
	return "", errors.New("its indexes are nested too deeply")
}

// choosePlatform returns the digest for the node's architecture, else for amd64, else for any Linux platform.
func choosePlatform(manifests []descriptor) (string, error) {
	isLinux := func(d descriptor) bool { return d.Platform != nil && d.Platform.OS == "linux" }
	for _, suits := range []func(descriptor) bool{
		func(d descriptor) bool { return isLinux(d) && d.Platform.Architecture == runtime.GOARCH },
		func(d descriptor) bool { return isLinux(d) && d.Platform.Architecture == "amd64" },
		isLinux,
		func(d descriptor) bool { return d.Platform == nil },
	} {
		if i := slices.IndexFunc(manifests, suits); i >= 0 {
			return manifests[i].Digest, nil
		}
	}
	return "", errNotLinux
}

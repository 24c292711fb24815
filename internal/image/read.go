package image

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/version"
)

const (
	// maxArgvBytes bounds what one image adds to the cache and to a Pod.
	maxArgvBytes = 16 << 10

	// These bound all the replies of one lookup. Real ones have tens of kB, and a few hundred values.
	// The library would read 100 MiB, and turn the three bytes of "{}," into a struct of 170.
	maxReplyBytes  = 2 << 20
	maxReplyValues = 20_000
)

func unusable(format string, args ...any) error {
	return inject.UnusableError{Reason: fmt.Sprintf(format, args...)}
}

// read asks one registry about an image. If the name still leads to known's digest, it returns known.
func read(ctx context.Context, ref name.Reference, auth authn.Authenticator, carrier http.RoundTripper,
	architecture string, known inject.Image) (inject.Image, error) {
	puller, err := remote.NewPuller(
		remote.WithAuth(auth),
		remote.WithTransport(&meter{RoundTripper: carrier}),
		remote.WithUserAgent("keyferry/"+version.String()),
		remote.WithRetryBackoff(remote.Backoff{Duration: 100 * time.Millisecond, Jitter: 1, Steps: 2}), // the default sleeps 4 s
	)
	if err != nil {
		return inject.Image{}, err
	}

	// Docker Hub does not count a HEAD against its rate limit.
	if known.Digest != "" {
		if head, err := puller.Head(ctx, ref); err == nil && head.Digest.String() == known.Digest {
			return known, nil
		}
	}
	top, err := puller.Get(ctx, ref)
	if err != nil {
		return inject.Image{}, err
	}
	manifest := top
	for range 2 { // an index may hold an index
		if !manifest.MediaType.IsIndex() {
			break
		}
		digest, err := choosePlatform(manifest, architecture)
		if err != nil {
			return inject.Image{}, err
		}
		if manifest, err = puller.Get(ctx, ref.Context().Digest(digest)); err != nil {
			return inject.Image{}, err
		}
	}
	entrypoint, err := readConfig(manifest)
	return inject.Image{Entrypoint: entrypoint, Digest: top.Digest.String()}, err
}

// choosePlatform returns the digest for the architecture, else for amd64, else for any Linux platform.
func choosePlatform(descriptor *remote.Descriptor, architecture string) (string, error) {
	index, err := descriptor.ImageIndex()
	if err != nil {
		return "", err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return "", err
	}
	isLinux := func(d v1.Descriptor) bool { return d.Platform != nil && d.Platform.OS == "linux" }
	for _, suits := range []func(v1.Descriptor) bool{
		func(d v1.Descriptor) bool { return isLinux(d) && d.Platform.Architecture == architecture },
		func(d v1.Descriptor) bool { return isLinux(d) && d.Platform.Architecture == "amd64" },
		isLinux,
		func(d v1.Descriptor) bool { return d.Platform == nil },
	} {
		if i := slices.IndexFunc(manifest.Manifests, suits); i >= 0 {
			return manifest.Manifests[i].Digest.String(), nil
		}
	}
	return "", inject.ErrNotLinux
}

func readConfig(manifest *remote.Descriptor) (contract.Entrypoint, error) {
	if manifest.MediaType.IsIndex() {
		return contract.Entrypoint{}, unusable("its indexes are nested too deeply")
	}
	image, err := manifest.Image()
	if err != nil {
		return contract.Entrypoint{}, err
	}
	file, err := image.ConfigFile()
	if err != nil {
		return contract.Entrypoint{}, err
	}
	if file.OS != "linux" && file.OS != "" {
		return contract.Entrypoint{}, inject.ErrNotLinux
	}
	e := contract.Entrypoint{Entrypoint: file.Config.Entrypoint, Cmd: file.Config.Cmd}
	if e.Size() > maxArgvBytes {
		return contract.Entrypoint{}, unusable("its ENTRYPOINT and CMD are over %d KiB", maxArgvBytes>>10)
	}
	return e, nil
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

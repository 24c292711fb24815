// Package oci is the registry client, which reads an image's ENTRYPOINT and CMD for the webhook, the CLI and the runner.
//
// It needs only the standard library: a registry library's initialisation would delay every container's start.
package oci

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
)

// A manifest is an index if it has Manifests, and otherwise one platform's image.
type manifest struct {
	Manifests []descriptor
	Config    descriptor
}

type descriptor struct {
	Digest   string
	Platform *struct{ OS, Architecture string }
}

// ReadEntrypoint reads the image. It also returns the digest that its name leads to.
func (c *Client) ReadEntrypoint(ctx context.Context, architecture string) (e contract.Entrypoint, digest string, err error) {
	version := c.Name.Version
	for range 3 { // an index may hold an index
		var m manifest
		found, err := c.get(ctx, "manifests", version, &m)
		digest = cmp.Or(digest, found)
		switch {
		case err != nil:
			return e, "", err
		case isDigest(m.Config.Digest):
			e, err = c.readConfig(ctx, m.Config.Digest)
			return e, digest, err
		case m.Manifests == nil:
			return e, "", UnusableError("its manifest is of neither Docker's schema 2 nor OCI's")
		}
		if version, err = choosePlatform(m.Manifests, architecture); err != nil {
			return e, "", err
		}
	}
	return e, "", UnusableError("its indexes are nested too deeply")
}

// choosePlatform returns the digest for the architecture, else for amd64, else for any Linux platform.
func choosePlatform(manifests []descriptor, architecture string) (string, error) {
	if slices.ContainsFunc(manifests, func(d descriptor) bool { return !isDigest(d.Digest) }) {
		return "", errUnreadable
	}
	isLinux := func(d descriptor) bool { return d.Platform != nil && d.Platform.OS == "linux" }
	for _, suits := range []func(descriptor) bool{
		func(d descriptor) bool { return isLinux(d) && d.Platform.Architecture == architecture },
		func(d descriptor) bool { return isLinux(d) && d.Platform.Architecture == "amd64" },
		isLinux,
		func(d descriptor) bool { return d.Platform == nil },
	} {
		if i := slices.IndexFunc(manifests, suits); i >= 0 {
			return manifests[i].Digest, nil
		}
	}
	return "", ErrNotLinux
}

func (c *Client) readConfig(ctx context.Context, digest string) (contract.Entrypoint, error) {
	var file struct {
		OS     string
		Config contract.Entrypoint
	}
	if _, err := c.get(ctx, "blobs", digest, &file); err != nil {
		return contract.Entrypoint{}, err
	}
	if file.OS != "linux" && file.OS != "" {
		return contract.Entrypoint{}, ErrNotLinux
	}
	return file.Config, nil
}

// get decodes a manifest or a blob, and returns its digest. That must be id, unless id is the name's own tag
// or its digest by another algorithm.
func (c *Client) get(ctx context.Context, kind, id string, into any) (digest string, err error) {
	got, err := c.fetch(ctx, http.MethodGet, kind+"/"+id)
	if err := cmp.Or(err, statusError(got.status)); err != nil {
		return "", err
	}
	digest = fmt.Sprintf("sha256:%x", sha256.Sum256(got.body))
	mustMatch := strings.HasPrefix(id, "sha256:") || id != c.Name.Version
	if mustMatch && id != digest || json.Unmarshal(got.body, into) != nil {
		return "", errUnreadable
	}
	return digest, nil
}

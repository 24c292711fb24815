// Package oci follows an image's manifests to its ENTRYPOINT and CMD. Its caller makes the requests.
//
// It needs only the standard library, because the programs that link it must start fast.
package oci

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
)

// Accept is the header that asks for the manifests that this package reads.
const Accept = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " +
	"application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json"

// Fetch returns the body at a path under one repository, such as manifests/latest.
type Fetch func(path string) ([]byte, error)

// An UnusableError is a fault of the image itself, which no retry would mend.
type UnusableError string

func (e UnusableError) Error() string { return string(e) }

// ErrNotLinux is the error for an image that the runner cannot run in.
const ErrNotLinux = UnusableError("it is not a Linux image")

// ErrUnreadable is the error for an answer that is not what was asked for. It does not quote the answer.
var ErrUnreadable = errors.New("its answer was cut short, or cannot be read")

// A manifest is an index if it has Manifests, and otherwise one platform's image.
type manifest struct {
	Manifests []descriptor
	Config    descriptor
}

type descriptor struct {
	Digest   string
	Platform *struct{ OS, Architecture string }
}

// ReadEntrypoint reads the image that version, a tag or a digest, names. It also returns the digest that version leads to.
func ReadEntrypoint(fetch Fetch, version, architecture string) (e contract.Entrypoint, digest string, err error) {
	for range 3 { // an index may hold an index
		var m manifest
		found, err := get(fetch, "manifests", version, &m)
		digest = cmp.Or(digest, found)
		switch {
		case err != nil:
			return e, "", err
		case isDigest(m.Config.Digest):
			e, err = readConfig(fetch, m.Config.Digest)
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
		return "", ErrUnreadable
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

func readConfig(fetch Fetch, digest string) (contract.Entrypoint, error) {
	var file struct {
		OS     string
		Config contract.Entrypoint
	}
	if _, err := get(fetch, "blobs", digest, &file); err != nil {
		return contract.Entrypoint{}, err
	}
	if file.OS != "linux" && file.OS != "" {
		return contract.Entrypoint{}, ErrNotLinux
	}
	return file.Config, nil
}

// get decodes a manifest or a blob, and returns its digest. If id is a digest, that must be the same.
func get(fetch Fetch, kind, id string, into any) (digest string, err error) {
	body, err := fetch(kind + "/" + id)
	if err != nil {
		return "", err
	}
	digest = fmt.Sprintf("sha256:%x", sha256.Sum256(body))
	if isDigest(id) && id != digest || json.Unmarshal(body, into) != nil {
		return "", ErrUnreadable
	}
	return digest, nil
}

// isDigest also keeps a registry's other text out of our paths.
func isDigest(text string) bool {
	sum, found := strings.CutPrefix(text, "sha256:")
	return found && len(sum) == 2*sha256.Size && strings.Trim(sum, "0123456789abcdef") == ""
}

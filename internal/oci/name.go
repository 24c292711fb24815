package oci

import (
	"cmp"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// DockerHub is the host of an image whose name has none.
const DockerHub = "index.docker.io"

const (
	alphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789"
	// maxNameBytes is a host, a repository, a tag and a digest at their limits.
	maxNameBytes = 600
)

// A Name is an image's name, such as nginx:1.27, with the defaults filled in.
type Name struct {
	Host, Repository string
	Version          string // its digest, or else its tag
}

// ParseName reads [HOST/]REPOSITORY[:TAG][@DIGEST]. Its error is an UnusableError.
func ParseName(text string) (Name, error) {
	rest, digest, hasDigest := strings.Cut(text, "@")
	host := DockerHub
	if first, path, ok := strings.Cut(rest, "/"); ok && (first == "localhost" || strings.ContainsAny(first, ".:")) {
		host, rest = CanonicalHost(first), path
	}
	repository, tag, hasTag := strings.Cut(rest, ":")
	hasBadVersion := hasTag && !isTag(tag) || hasDigest && !isDigest(digest)
	if len(text) > maxNameBytes || !IsHost(host) || !IsRepository(repository) || hasBadVersion {
		return Name{}, UnusableError("that is not an image's name")
	}
	if host == DockerHub && !strings.Contains(repository, "/") {
		repository = "library/" + repository
	}
	return Name{host, repository, cmp.Or(digest, tag, "latest")}, nil
}

// IsPinned reports whether the name has a digest.
func (n Name) IsPinned() bool { return isDigest(n.Version) }

// CanonicalHost returns a host as a Name has it.
func CanonicalHost(host string) string {
	host = strings.ToLower(host)
	if host == "docker.io" {
		return DockerHub
	}
	return host
}

// IsHost reports whether text is HOST[:PORT] and nothing else.
func IsHost(text string) bool {
	u, err := url.Parse("//" + text)
	return err == nil && text != "" && u.Host == text
}

// IsRepository reports whether path can name a repository. "a/../b" cannot, so it does not pass for one under a.
func IsRepository(path string) bool {
	for part := range strings.SplitSeq(path, "/") {
		if part == "" || !strings.Contains(alphanumeric, part[:1]) || strings.Trim(part, alphanumeric+"._-") != "" {
			return false
		}
	}
	return true
}

// isDigest also keeps a registry's other text out of our paths.
func isDigest(text string) bool {
	algorithm, sum, _ := strings.Cut(text, ":")
	isKnown := algorithm == "sha256" || algorithm == "sha384" || algorithm == "sha512"
	return isKnown && algorithm == "sha"+strconv.Itoa(4*len(sum)) && strings.Trim(sum, "0123456789abcdef") == ""
}

func isTag(text string) bool {
	const allowed = alphanumeric + "ABCDEFGHIJKLMNOPQRSTUVWXYZ._-"
	return text != "" && len(text) <= 128 && text[0] != '.' && strings.Trim(text, allowed) == ""
}

// IsGoogle reports whether a canonical host is one of Google's registries.
func IsGoogle(host string) bool {
	return host == "gcr.io" || strings.HasSuffix(host, ".gcr.io") || strings.HasSuffix(host, ".pkg.dev")
}

// isLocal reports whether a registry is on our own host or network, where it may have no TLS.
func isLocal(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	addr, _ := netip.ParseAddr(name)
	return name == "localhost" || strings.HasSuffix(name, ".localhost") || addr.IsLoopback() || addr.IsPrivate()
}

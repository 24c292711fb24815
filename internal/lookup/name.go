package lookup

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

const dockerHub = "index.docker.io"

// An image is a name such as nginx:1.27, with the defaults filled in.
type image struct {
	host, repository string
	version          string // its digest, or else its tag
}

func parseImage(name string) (image, error) {
	// This is compiled here, because a package variable would cost every start of the runner.
	parts := regexp.MustCompile(`^(?:(localhost|[^/@?#]*[.:][^/@?#]*)/)?([a-z0-9][a-z0-9._/-]*)(?::(\w[\w.-]*))?(?:@(\w+:[a-f0-9]+))?$`).
		FindStringSubmatch(name)
	if parts == nil {
		return image{}, errors.New("that is not an image's name")
	}
	i := image{host: canonicalHost(parts[1]), repository: parts[2], version: cmp.Or(parts[4], parts[3], "latest")}
	if i.host == dockerHub && !strings.Contains(i.repository, "/") {
		i.repository = "library/" + i.repository
	}
	return i, nil
}

func canonicalHost(host string) string {
	if host == "" || host == "docker.io" {
		return dockerHub
	}
	return strings.ToLower(host)
}

func isGoogle(host string) bool {
	return host == "gcr.io" || strings.HasSuffix(host, ".gcr.io") || strings.HasSuffix(host, ".pkg.dev")
}

// isLocal reports whether a registry is on the Pod's own host or network, where it may have no TLS.
func isLocal(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	addr, _ := netip.ParseAddr(name)
	return name == "localhost" || strings.HasSuffix(name, ".localhost") || addr.IsLoopback() || addr.IsPrivate()
}

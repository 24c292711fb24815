package image

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/oci"
	"github.com/keyferry/keyferry/internal/setting"
)

// Keywords for a whole list in a setting, since an empty setting means the default.
const (
	wordDefault = "default"
	wordNone    = "none"
)

// dockerHubAPI is another name of Docker Hub, which Bitnami's charts use.
const dockerHubAPI = "registry-1.docker.io"

var (
	defaultRegistries = []string{
		oci.DockerHub, dockerHubAPI, "ghcr.io", "quay.io", "registry.k8s.io", "public.ecr.aws", "mcr.microsoft.com",
		"gcr.io", "*.gcr.io", "*.pkg.dev",
	}
	defaultMirrors = map[string]string{oci.DockerHub: "mirror.gcr.io"}
)

// A Policy says where lookups may go. The zero value has the default registries and mirror, and no private image.
type Policy struct {
	// Workstation uses the user's Docker credentials, as docker pull would. It has no default registries or mirror.
	Workstation bool

	registries []string          // nil for the defaults
	mirrors    map[string]string // registry to HOST[/PATH]; nil for the defaults
	private    []string          // HOST[/PATH]
	listed     []string          // hosts that the operator wrote out, which alone may have private addresses
}

// SetRegistries sets the hosts that may be asked: HOST[:PORT], *.DOMAIN[:PORT], "default" or "none".
func (p *Policy) SetRegistries(items []string) error {
	if len(items) > 0 {
		p.registries = []string{}
	}
	for _, item := range items {
		if item == wordNone {
			continue
		}
		domain, wild := strings.CutPrefix(item, "*.")
		host, err := parsePlace(domain)
		switch {
		case item == wordDefault:
			p.registries = append(p.registries, defaultRegistries...)
		case err != nil || strings.Contains(host, "/"):
			return fmt.Errorf("%q is not a host; write it like registry.example.com:5000 or *.example.com, with no scheme or path", item)
		case wild:
			p.registries = append(p.registries, "*."+host)
		default:
			p.registries, p.listed = append(p.registries, host), append(p.listed, host)
		}
	}
	return nil
}

// setPrivateImages sets the repository prefixes that are read with credentials.
func (p *Policy) setPrivateImages(items []string) error {
	for _, item := range items {
		prefix, err := parsePlace(item)
		if err != nil {
			return fmt.Errorf("%q is not a repository prefix; write it like europe-docker.pkg.dev/PROJECT, with no scheme, tag or *", item)
		}
		p.private, p.listed = append(p.private, prefix), append(p.listed, hostOf(prefix))
	}
	return nil
}

// setMirrors sets what is asked when a registry cannot answer: REGISTRY=MIRROR[/PATH], or "none".
func (p *Policy) setMirrors(items []string) error {
	if len(items) > 0 {
		p.mirrors = map[string]string{}
	}
	for _, item := range items {
		if item == wordNone {
			continue
		}
		from, to, _ := strings.Cut(item, "=")
		registry, fromErr := parsePlace(from)
		mirror, toErr := parsePlace(to)
		if fromErr != nil || toErr != nil || strings.Contains(registry, "/") || p.mirrors[registry] != "" {
			return fmt.Errorf("%q is not REGISTRY=MIRROR; write it like docker.io=mirror.gcr.io, once for each registry, or none", item)
		}
		p.mirrors[registry], p.listed = mirror, append(p.listed, hostOf(mirror))
	}
	return nil
}

// parsePlace returns HOST[/PATH] with the host as image names have it.
func parsePlace(text string) (string, error) {
	host, path, hasPath := strings.Cut(strings.TrimSuffix(strings.TrimSpace(text), "/"), "/")
	host = oci.CanonicalHost(host)
	switch {
	case !oci.IsHost(host) || strings.Contains(host, "*") || strings.HasSuffix(host, ":"):
		return "", errors.New("not a host")
	case !hasPath:
		return host, nil
	case !oci.IsRepository(path):
		return "", errors.New("not a repository")
	}
	return host + "/" + path, nil
}

func hostOf(place string) string {
	host, _, _ := strings.Cut(place, "/")
	return host
}

func matchesHost(patterns []string, host string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		suffix, wild := strings.CutPrefix(pattern, "*")
		return host == pattern || wild && strings.HasSuffix(host, suffix)
	})
}

// check returns an error unless the image's registry may be asked.
func (p *Policy) check(ref oci.Name) error {
	registries := p.registries
	if registries == nil {
		registries = defaultRegistries
	}
	if p.Workstation && p.registries == nil || p.listsPrivate(ref) || matchesHost(registries, ref.Host) {
		return nil
	}
	return fmt.Errorf("the webhook's KEYFERRY_REGISTRIES does not list %s", ref.Host)
}

func (p *Policy) isPrivate(ref oci.Name) bool { return p.Workstation || p.listsPrivate(ref) }

func (p *Policy) listsPrivate(ref oci.Name) bool {
	place := ref.Host + "/" + ref.Repository + "/"
	return slices.ContainsFunc(p.private, func(prefix string) bool { return strings.HasPrefix(place, prefix+"/") })
}

// mirrorOf returns the image's name at its mirror, if it has one. A private image's name is not shown to a mirror.
func (p *Policy) mirrorOf(ref oci.Name) (oci.Name, bool) {
	mirrors := p.mirrors
	if mirrors == nil && !p.Workstation {
		mirrors = defaultMirrors
	}
	mirror, ok := mirrors[ref.Host]
	if !ok && ref.Host == dockerHubAPI {
		mirror, ok = mirrors[oci.DockerHub]
	}
	if !ok || p.listsPrivate(ref) {
		return oci.Name{}, false
	}
	ref.Host, ref.Repository, _ = strings.Cut(mirror+"/"+ref.Repository, "/")
	return ref, true
}

// isListed reports whether the operator listed this exact host. A host listed without a port matches 443 and 80.
func (p *Policy) isListed(host, port string) bool {
	address := net.JoinHostPort(strings.ToLower(host), cmp.Or(port, "443"))
	return slices.ContainsFunc(p.listed, func(listed string) bool {
		return address == listed || address == listed+":443" || address == listed+":80"
	})
}

// ReadPolicy reads the policy from the webhook's environment variables. Its error has a line for each bad one.
func ReadPolicy(getenv func(string) string) (p Policy, err error) {
	r := setting.Reader{Getenv: getenv}
	r.ReadList("KEYFERRY_REGISTRIES", p.SetRegistries)
	r.ReadList("KEYFERRY_MIRRORS", p.setMirrors)
	r.ReadList("KEYFERRY_PRIVATE_IMAGES", p.setPrivateImages)
	return p, r.Err()
}

// HasPrivateImages reports whether any image is read with credentials.
func (p *Policy) HasPrivateImages() bool { return len(p.private) > 0 }

// Access says, without asking a registry, whether a lookup of the image would use credentials.
// Its error says why there would be none at all.
func (p *Policy) Access(image string) (withCredentials bool, err error) {
	ref, err := oci.ParseName(image)
	if err != nil {
		return false, err
	}
	return p.isPrivate(ref), p.check(ref)
}

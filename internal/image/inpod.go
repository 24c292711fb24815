package image

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/inject"
)

// A PodReader reads images from inside a Pod, as its kubelet would. It has no Policy: the Pod can reach these hosts anyway.
type PodReader struct {
	Secrets   PullSecrets
	Transport http.RoundTripper
}

// IsTransient reports whether a lookup that failed with err may succeed later.
func IsTransient(err error) bool { return errors.Is(err, errUnavailable) }

// Read tries each pull secret that matches, then no credentials, and on Google's registries the Pod's Google identity.
func (r PodReader) Read(ctx context.Context, image string) (inject.Image, error) {
	ref, err := parseImage(image)
	if err != nil {
		return inject.Image{}, err
	}
	logins := r.Secrets.matching(ref.Context())
	for _, auth := range append(logins, authn.Anonymous) {
		// Some registries answer 404 to an account that may not see the image.
		var found inject.Image
		found, err = read(ctx, ref, auth, encryptedLogins{r.Transport}, runtime.GOARCH, inject.Image{})
		err = explain(err)
		if !errors.Is(err, errRefused) && !errors.Is(err, errNoSuchImage) {
			return found, err
		}
	}
	if errors.Is(err, errNoSuchImage) {
		return inject.Image{}, err
	}
	if !matchesHost(googleHosts, ref.Context().RegistryStr()) {
		if len(logins) == 0 {
			return inject.Image{}, fmt.Errorf("%w, and none of the Pod's imagePullSecrets is for it", err)
		}
		return inject.Image{}, fmt.Errorf("%w, and the Pod's imagePullSecrets may not read it", err)
	}

	auth, err := googleIdentity(ctx)
	if err != nil {
		return inject.Image{}, err
	}
	found, err := read(ctx, ref, auth, googleOnly{r.Transport}, runtime.GOARCH, inject.Image{})
	err = explain(err)
	if errors.Is(err, errRefused) {
		err = fmt.Errorf("%w, and the Pod's own Google identity, which is not its node's, lacks roles/artifactregistry.reader", err)
	}
	return found, err
}

// encryptedLogins keeps credentials off plain HTTP, which the library tries for a private address if HTTPS fails.
type encryptedLogins struct{ http.RoundTripper }

func (t encryptedLogins) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" && (req.Header.Get("Authorization") != "" || req.Method == http.MethodPost) {
		return nil, forbidden("%s is not reached by https, so no pull secret is sent to it", req.URL.Host)
	}
	return t.RoundTripper.RoundTrip(req)
}

// PullSecrets are the logins in a Pod's imagePullSecrets.
type PullSecrets struct {
	logins []login
	// Unreadable lists the files that are not Docker's JSON.
	Unreadable []string
}

type login struct {
	host, path string // the host may have wildcards
	authn.AuthConfig
}

// ReadPullSecrets reads the files of contract.PullDir. There may be none.
func ReadPullSecrets(dir fs.FS) (secrets PullSecrets) {
	files, _ := fs.Glob(dir, "*.docker*") // it fails only on a bad pattern
	for _, file := range files {
		var config struct {
			Auths map[string]authn.AuthConfig `json:"auths"`
		}
		data, err := fs.ReadFile(dir, file)
		if err == nil && strings.HasSuffix(file, corev1.DockerConfigKey) {
			err = json.Unmarshal(data, &config.Auths)
		} else if err == nil {
			err = json.Unmarshal(data, &config)
		}
		if err != nil { // it may quote the file
			secrets.Unreadable = append(secrets.Unreadable, file)
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(config.Auths)) {
			secrets.logins = append(secrets.logins, newLogin(key, config.Auths[key]))
		}
	}
	slices.SortStableFunc(secrets.logins, func(a, b login) int { return cmp.Compare(len(b.path), len(a.path)) })
	return secrets
}

// newLogin reads a key as the kubelet does: https://index.docker.io/v1/ and docker.io are the same.
func newLogin(key string, auth authn.AuthConfig) login {
	if !strings.Contains(key, "://") {
		key = "https://" + key
	}
	u, err := url.Parse(key)
	if err != nil {
		return login{} // which matches nothing
	}
	l := login{strings.ToLower(u.Host), u.Path, auth}
	if strings.HasPrefix(l.path, "/v1/") || strings.HasPrefix(l.path, "/v2/") {
		l.path = l.path[len("/v1"):]
	}
	if l.host == "docker.io" {
		l.host = name.DefaultRegistry
	}
	return l
}

// matching returns the logins for a repository, the most specific first. A * stands for one label of a host's name.
func (s PullSecrets) matching(repo name.Repository) (auths []authn.Authenticator) {
	labels := func(host string) string { return strings.NewReplacer(".", "/", ":", "/:").Replace(host) }
	for _, l := range s.logins {
		matches, _ := path.Match(labels(l.host), labels(strings.ToLower(repo.RegistryStr())))
		if matches && strings.HasPrefix("/"+repo.RepositoryStr(), l.path) {
			auths = append(auths, authn.FromConfig(l.AuthConfig))
		}
	}
	return auths
}

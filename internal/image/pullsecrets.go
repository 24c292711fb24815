package image

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
)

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

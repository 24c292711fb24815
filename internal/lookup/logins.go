package lookup

import (
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/keyferry/keyferry/internal/oci"
)

// pullSecrets are the logins in a Pod's imagePullSecrets.
type pullSecrets struct {
	entries    []pullSecret
	unreadable []string // the files that are not Docker's JSON
}

type pullSecret struct {
	host, path string // the host may have wildcards
	login      oci.Login
}

// dockerAuth has the fields of Docker's JSON that the kubelet reads.
type dockerAuth struct{ Username, Password, Auth string }

// readPullSecrets reads the files of contract.PullDir. There may be none.
func readPullSecrets(dir fs.FS) (secrets pullSecrets) {
	files, _ := fs.Glob(dir, "*.docker*") // it fails only on a bad pattern
	for _, file := range files {
		var config struct{ Auths map[string]dockerAuth }
		data, err := fs.ReadFile(dir, file)
		if err == nil && strings.HasSuffix(file, ".dockercfg") {
			err = json.Unmarshal(data, &config.Auths)
		} else if err == nil {
			err = json.Unmarshal(data, &config)
		}
		if err != nil { // it may quote the file
			secrets.unreadable = append(secrets.unreadable, file)
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(config.Auths)) {
			secrets.entries = append(secrets.entries, newPullSecret(key, config.Auths[key].login()))
		}
	}
	// slices.SortStableFunc would be compiled anew for this type, which adds 12 kB to the runner.
	sort.SliceStable(secrets.entries, func(i, j int) bool { return len(secrets.entries[i].path) > len(secrets.entries[j].path) })
	return secrets
}

// login prefers the field auth, as the kubelet does. Its padding is optional.
func (a dockerAuth) login() oci.Login {
	pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(a.Auth, "=\r\n "))
	if username, password, ok := strings.Cut(string(pair), ":"); ok && err == nil {
		return oci.Login{Username: username, Password: password}
	}
	return oci.Login{Username: a.Username, Password: a.Password}
}

// newPullSecret reads a key as the kubelet does: https://index.docker.io/v1/ and docker.io are the same.
func newPullSecret(key string, l oci.Login) pullSecret {
	if !strings.Contains(key, "://") {
		key = "https://" + key
	}
	u, err := url.Parse(key)
	if err != nil || u.Host == "" {
		return pullSecret{} // which matches nothing
	}
	s := pullSecret{oci.CanonicalHost(u.Host), u.Path, l}
	if strings.HasPrefix(s.path, "/v1/") || strings.HasPrefix(s.path, "/v2/") {
		s.path = s.path[len("/v1"):]
	}
	return s
}

// matching returns the logins for an image, the most specific first. A * stands for one label of a host's name.
func (s pullSecrets) matching(image oci.Name) (logins []oci.Login) {
	labels := strings.NewReplacer(".", "/", ":", "/:").Replace
	for _, entry := range s.entries {
		matches, _ := path.Match(labels(entry.host), labels(image.Host))
		if matches && strings.HasPrefix("/"+image.Repository, entry.path) {
			logins = append(logins, entry.login)
		}
	}
	return logins
}

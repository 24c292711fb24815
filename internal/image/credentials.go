package image

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"cloud.google.com/go/compute/metadata"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// credentials returns the authenticator and the transport for a repository.
func (r *Resolver) credentials(ctx context.Context, repo name.Repository) (authn.Authenticator, http.RoundTripper, error) {
	switch {
	case !r.policy.isPrivate(repo):
		return authn.Anonymous, r.transport, nil
	case r.policy.Workstation || !matchesHost(googleHosts, repo.RegistryStr()):
		auth, err := authn.Resolve(ctx, authn.DefaultKeychain, repo)
		if err != nil {
			// The error may quote the file.
			return nil, nil, forbidden("the credentials for %s in Docker's config.json (DOCKER_CONFIG) cannot be read", repo.RegistryStr())
		}
		return auth, r.transport, nil
	}

	auth, err := googleIdentity(ctx)
	return auth, googleOnly{r.transport}, err
}

// googleIdentity asks the metadata server, which does the caching. The library's Google keychain would remember one failure as "anonymous".
func googleIdentity(ctx context.Context) (authn.Authenticator, error) {
	var token struct {
		Value string `json:"access_token"`
	}
	reply, err := metadata.GetWithContext(ctx, "instance/service-accounts/default/token")
	if err != nil || json.Unmarshal([]byte(reply), &token) != nil {
		return nil, fmt.Errorf("%w (the metadata server gave no Google token)", errUnavailable)
	}
	return &authn.Basic{Username: "oauth2accesstoken", Password: token.Value}, nil
}

// googleOnly keeps our Google token from any other token realm that a registry may name.
type googleOnly struct{ http.RoundTripper }

func (t googleOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Header.Get("Authorization") != "" && !matchesHost(googleHosts, req.URL.Host) {
		return nil, forbidden("the registry wants our credentials sent to %s, which is not Google's", req.URL.Host)
	}
	return t.RoundTripper.RoundTrip(req)
}

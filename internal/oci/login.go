package oci

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strings"
)

// A Login is what a registry is told about us. The zero value is anonymous.
type Login struct {
	Username, Password string
	// Docker's config.json may hold these in place of a password. The first is exchanged for a token, and the second is one.
	IdentityToken, RegistryToken string
	// AllowsHTTP lets the login go to a local registry that has no TLS, as docker pull would.
	AllowsHTTP bool

	isGoogleToken bool
}

// GoogleLogin returns the login for a Google access token. It is sent to Google's registries only.
func GoogleLogin(token string) Login {
	return Login{Username: "oauth2accesstoken", Password: token, isGoogleToken: true}
}

// answer returns the Authorization header that a registry's challenges ask for.
func (c *Client) answer(ctx context.Context, challenges []string) (string, error) {
	if c.Login.RegistryToken != "" {
		return "Bearer " + c.Login.RegistryToken, nil
	}
	var basic string
	if c.Login.Username != "" || c.Login.Password != "" {
		basic = "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Login.Username+":"+c.Login.Password))
	}
	bearer := bearerParameters(challenges)
	if bearer["realm"] == "" {
		return basic, nil
	}
	realm, err := url.Parse(bearer["realm"])
	if err != nil {
		return "", errUnreadable
	}
	query := url.Values{"scope": {"repository:" + c.Name.Repository + ":pull"}}
	if service := bearer["service"]; service != "" {
		query.Set("service", service)
	}
	got, err := c.askRealm(ctx, *realm, query, basic)
	if err := cmp.Or(err, statusError(got.status)); err != nil {
		return "", err
	}
	var grant struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	if json.Unmarshal(got.body, &grant) != nil || grant.Token == "" && grant.AccessToken == "" {
		return "", errUnreadable
	}
	return "Bearer " + cmp.Or(grant.AccessToken, grant.Token), nil
}

// askRealm asks for a token: by OAuth 2 if the login and the realm allow it, else by a GET.
func (c *Client) askRealm(ctx context.Context, realm url.URL, query url.Values, basic string) (reply, error) {
	if c.Login.IdentityToken != "" {
		form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {c.Login.IdentityToken}, "client_id": {"keyferry"}}
		maps.Copy(form, query)
		got, err := c.send(ctx, request{method: http.MethodPost, url: realm, accept: "application/json", form: form.Encode()})
		if got.status != http.StatusNotFound {
			return got, err
		}
	}
	all := realm.Query()
	maps.Copy(all, query)
	realm.RawQuery = all.Encode()
	return c.send(ctx, request{method: http.MethodGet, url: realm, accept: "application/json", authorization: basic})
}

// checkRecipient returns an error unless the login, or a token that it earned, may be sent to u.
func (c *Client) checkRecipient(u url.URL) error {
	allowsHTTP := c.Login.AllowsHTTP && c.scheme == "http" && isLocal(u.Host)
	switch {
	case c.Login.isGoogleToken && !IsGoogle(CanonicalHost(u.Host)):
		return Forbidden("the registry wants our credentials sent to %s, which is not Google's", u.Host)
	case u.Scheme != "https" && !allowsHTTP:
		return Forbidden("%s is not reached by https, so no pull secret is sent to it", u.Host)
	}
	return nil
}

// bearerParameters reads a challenge such as: Bearer realm="https://auth.docker.io/token",service="registry.docker.io".
func bearerParameters(challenges []string) map[string]string {
	parameters := map[string]string{}
	for _, challenge := range challenges {
		scheme, rest, _ := strings.Cut(challenge, " ")
		for strings.EqualFold(scheme, "Bearer") && rest != "" {
			name, value, _ := strings.Cut(rest, "=")
			if quoted, ok := strings.CutPrefix(value, `"`); ok {
				value, rest, _ = strings.Cut(quoted, `"`)
			} else {
				value, rest, _ = strings.Cut(value, ",")
			}
			name = strings.ToLower(strings.Trim(name, ", \t"))
			parameters[name] = cmp.Or(parameters[name], strings.TrimSpace(value))
		}
	}
	return parameters
}

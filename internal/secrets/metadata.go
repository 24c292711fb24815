package secrets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"github.com/go-json-experiment/json"

	"github.com/keyferry/keyferry/internal/grant"
)

// metadataServer asks once for each thing. Google's client retries by itself,
// and loses the cause if the deadline falls in one of its pauses.
type metadataServer struct {
	host   string
	client *http.Client
}

func newMetadataServer() *metadataServer {
	return &metadataServer{
		host:   cmp.Or(os.Getenv("GCE_METADATA_HOST"), "169.254.169.254"),
		client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, // never through a proxy
	}
}

// Token implements auth.TokenProvider.
func (m *metadataServer) Token(ctx context.Context) (*auth.Token, error) {
	body, err := m.get(ctx, "instance/service-accounts/default/token")
	if err != nil {
		return nil, err
	}
	var reply struct {
		Token   string `json:"access_token"`
		Seconds int    `json:"expires_in"`
	}
	if json.Unmarshal([]byte(body), &reply) != nil || reply.Token == "" {
		return nil, errors.New("its answer is not a token")
	}
	return &auth.Token{Value: reply.Token, Expiry: time.Now().Add(time.Duration(reply.Seconds) * time.Second)}, nil
}

// member serves an error message only, so it does not wait long and leaves blank what it cannot learn.
func (m *metadataServer) member(ctx context.Context, account string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	email, _ := m.get(ctx, "instance/service-accounts/default/email")
	if strings.Contains(email, "@") {
		return grant.GoogleAccount(email)
	}
	// With no Google account behind it, a Kubernetes account is itself the member.
	project, _ := m.get(ctx, "project/project-id")
	number, _ := m.get(ctx, "project/numeric-project-id")
	namespace, name, _ := strings.Cut(account, "/")
	return grant.KubernetesAccount(project, number, namespace, name)
}

func (m *metadataServer) get(ctx context.Context, path string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.host+"/computeMetadata/v1/"+path, nil)
	if err != nil {
		return "", errors.New("GCE_METADATA_HOST is not HOST or HOST:PORT")
	}
	req.Header.Set("Metadata-Flavor", "Google")
	res, body, err := send(m.client, req)
	switch {
	case err != nil:
		return "", err
	case res.StatusCode != http.StatusOK:
		return "", fmt.Errorf("HTTP %d: %s", res.StatusCode, body)
	}
	return strings.TrimSpace(string(body)), nil
}

// maxReplyBytes leaves room for a berglas object, which has no limit of its own, within a small container's memory.
const maxReplyBytes = 16 << 20

var errTooLarge = fmt.Errorf("it is over %d MiB, the most that the runner reads", maxReplyBytes>>20)

// send returns the reply with its body read and closed.
func send(client *http.Client, req *http.Request) (*http.Response, []byte, error) {
	req.Header.Set("User-Agent", userAgent())
	res, err := client.Do(req) //nolint:gosec // Google's hosts, and the operator's GCE_METADATA_HOST
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, nil, failed.Err // the URL only adds length
	} else if err != nil {
		return nil, nil, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, maxReplyBytes+1))
	if len(body) > maxReplyBytes {
		return nil, nil, errTooLarge
	}
	return res, body, err
}

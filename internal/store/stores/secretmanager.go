package stores

import (
	"context"
	"net/url"
	"path"
	"sync"

	"cloud.google.com/go/secretmanager/apiv1/secretmanagerpb"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/google"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/store"
)

// secretManager reads sm:// references with the module's generated gRPC client. The client above that one adds
// retries that we would have to turn off, settings from the app's environment, and 2.5 MB to every Pod.
type secretManager struct {
	session *google.Session

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn // by host
}

// connect starts to connect to host, and does not wait.
func (m *secretManager) connect(host string) (*grpc.ClientConn, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conns[host] == nil {
		conn, err := grpc.NewClient(host+":443",
			grpc.WithTransportCredentials(credentials.NewTLS(m.session.TLSConfig())),
			grpc.WithUserAgent(google.UserAgent()),
			grpc.WithDisableServiceConfig(), // spares a DNS query for each search domain
		)
		if err != nil {
			return nil, diag.Errorf(diag.Internal, "cannot connect to %s: %v", host, err)
		}
		conn.Connect()
		m.conns[host] = conn
	}
	return m.conns[host], nil
}

func (m *secretManager) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, conn := range m.conns {
		_ = conn.Close()
	}
}

func (m *secretManager) Read(ctx context.Context, s reference.Secret) (store.Value, error) {
	conn, err := m.connect(s.Host())
	if err != nil {
		return store.Value{}, err
	}
	header, err := m.session.Header()
	if err != nil {
		return store.Value{}, err
	}
	md := metadata.Pairs("x-goog-request-params", "name="+url.QueryEscape(s.Resource())) // Google routes by it
	for key, values := range header {
		md.Set(key, values...)
	}
	var reached peer.Peer
	client, request := secretmanagerpb.NewSecretManagerServiceClient(conn), &secretmanagerpb.AccessSecretVersionRequest{Name: s.Resource()}
	reply, err := client.AccessSecretVersion(metadata.NewOutgoingContext(ctx, md), request, grpc.Peer(&reached))
	if status.Code(err) == codes.DeadlineExceeded && reached.Addr != nil {
		return store.Value{}, google.TooSlow(s.Host())
	} else if err != nil {
		return store.Value{}, m.explain(s, status.Convert(err))
	}
	payload := reply.GetPayload()
	if payload == nil || payload.DataCrc32C != nil && payload.GetDataCrc32C() != int64(checksum(payload.GetData())) {
		return store.Value{}, errChecksum
	}
	return store.Value{Data: payload.GetData(), Version: path.Base(reply.GetName())}, nil
}

func (m *secretManager) explain(s reference.Secret, st *status.Status) diag.Diagnostic {
	e := &google.APIError{Host: s.Host(), Code: st.Code(), Message: google.OneLine(st.Message())}
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			e.Reason, e.Metadata = info.GetReason(), info.GetMetadata()
		}
	}
	if e.Code == codes.FailedPrecondition {
		return diag.Errorf(diag.SecretDisabled, "this version cannot be read (%s)", e.Message).
			WithFix("if it is disabled or destroyed, enable it, add a new version or name another")
	}
	return explain(m.session, s, e, "project, name and version")
}

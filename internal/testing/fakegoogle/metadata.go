package fakegoogle

import (
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
)

// The cluster's project, as the metadata server tells it.
const (
	Project       = "shop-cluster"
	ProjectNumber = "123456789012"
)

// NodeAccount is the service account of the cluster's nodes.
const NodeAccount = ProjectNumber + "-compute@developer.gserviceaccount.com"

const nodeToken = Token + "-of-the-node"

// A Mode is how the metadata server answers.
type Mode int32

// GKE's metadata server may stall or fail during a Pod's first seconds.
const (
	Answering Mode = iota
	Stalling       // takes the request and never answers it
	Failing        // answers 500
	Denying        // answers 403, as when the Workload Identity binding is gone

	// A node without Workload Identity has Compute Engine's server, which hands out the node's own token.
	Node               // with the default scopes
	NodeWithFullScopes // with cloud-platform
)

type metadataServer struct {
	mode  atomic.Int32
	count atomic.Int64
}

// SetMetadataMode changes how the metadata server answers later requests.
func (s *Server) SetMetadataMode(mode Mode) { s.metadata.mode.Store(int32(mode)) }

// ServeMetadata serves the metadata server on one more listener, until Close.
func (s *Server) ServeMetadata(listener net.Listener) {
	go s.metadataFront.Serve(listener) //nolint:errcheck // ends at Close
}

func (m *metadataServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.count.Add(1)
	mode, server, email, token := Mode(m.mode.Load()), "GKE Metadata Server", Pool, Token //nolint:gosec // a fake's
	if mode == Node || mode == NodeWithFullScopes {
		server, email = "Metadata Server for VM", NodeAccount
	}
	if mode == Node {
		token = nodeToken
	}
	answer, known := map[string]string{
		"instance/service-accounts/default/token": `{"access_token":"` + token + `","expires_in":3599,"token_type":"Bearer"}`,
		"instance/service-accounts/default/email": email,
		"project/project-id":                      Project,
		"project/numeric-project-id":              ProjectNumber,
	}[strings.TrimPrefix(r.URL.Path, "/computeMetadata/v1/")]

	w.Header().Set("Metadata-Flavor", "Google")
	w.Header().Set("Server", server)
	switch {
	case mode == Stalling:
		<-r.Context().Done()
	case mode == Denying:
		http.Error(w, "Permission 'iam.serviceAccounts.getAccessToken' denied", http.StatusForbidden)
	case mode == Failing:
		http.Error(w, "the Pod is not known yet", http.StatusInternalServerError)
	case r.Header.Get("Metadata-Flavor") != "Google":
		http.Error(w, "missing Metadata-Flavor", http.StatusForbidden)
	case !known:
		http.NotFound(w, r)
	default:
		_, _ = io.WriteString(w, answer)
	}
}

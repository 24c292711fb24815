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

// A Mood is how the metadata server answers.
type Mood int32

// The ways in which GKE's fails in a Pod's first seconds.
const (
	Answering Mood = iota
	Stalling       // takes the request and never answers it
	Failing        // answers 500
)

type metadataServer struct {
	address string
	server  *http.Server
	mood    atomic.Int32
	count   atomic.Int64
}

func startMetadata(host string) (*metadataServer, error) {
	m := &metadataServer{address: net.JoinHostPort(host, "0")}
	return m, m.listen()
}

func (m *metadataServer) listen() error {
	listener, err := net.Listen("tcp", m.address)
	if err != nil {
		return err
	}
	m.address, m.server = listener.Addr().String(), newHTTPServer(m)
	go m.server.Serve(listener) //nolint:errcheck // ends at close
	return nil
}

func (m *metadataServer) close() { _ = m.server.Close() }

// SetMetadataMood changes how the metadata server answers later requests.
func (s *Server) SetMetadataMood(mood Mood) { s.metadata.mood.Store(int32(mood)) }

// StopMetadata makes the metadata server refuse connections, until the returned function is called.
func (s *Server) StopMetadata() (start func() error) {
	s.metadata.close()
	return s.metadata.listen
}

func (m *metadataServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.count.Add(1)
	answer, known := map[string]string{
		"instance/service-accounts/default/token": `{"access_token":"` + Token + `","expires_in":3599,"token_type":"Bearer"}`,
		"instance/service-accounts/default/email": Project + ".svc.id.goog",
		"project/project-id":                      Project,
		"project/numeric-project-id":              ProjectNumber,
	}[strings.TrimPrefix(r.URL.Path, "/computeMetadata/v1/")]

	w.Header().Set("Metadata-Flavor", "Google")
	switch mood := Mood(m.mood.Load()); {
	case mood == Stalling:
		<-r.Context().Done()
	case mood == Failing:
		http.Error(w, "the Pod is not known yet", http.StatusInternalServerError)
	case r.Header.Get("Metadata-Flavor") != "Google":
		http.Error(w, "missing Metadata-Flavor", http.StatusForbidden)
	case !known:
		http.NotFound(w, r)
	default:
		_, _ = io.WriteString(w, answer)
	}
}

package fakegoogle

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A ParameterVersion is one version in Parameter Manager.
type ParameterVersion struct {
	ID       string
	Rendered string // with its secrets filled in
	Disabled bool
	Created  time.Time
}

// PutParameter stores a parameter's versions, oldest first, under its resource name or under PROJECT/PARAMETER.
func (s *Server) PutParameter(name string, versions ...ParameterVersion) {
	if project, id, _ := strings.Cut(name, "/"); project != "projects" {
		name = "projects/" + project + "/locations/global/parameters/" + id
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parameters[name] = versions
}

// serveParameter is RenderParameterVersion, and GetParameterVersion.
// Calls lists the latter's BASIC view with "metadata " before the resource.
func (s *Server) serveParameter(w http.ResponseWriter, r *http.Request) {
	resource, render := strings.CutSuffix(r.PathValue("name"), ":render")
	call := resource
	if !render && r.URL.Query().Get("view") == "BASIC" {
		call = "metadata " + resource
	}
	_, err := s.begin(r.Context(), r.Header.Get("Authorization"), call)
	name, id, _ := strings.Cut(resource, "/versions/")
	s.mu.Lock()
	versions := s.parameters[name]
	s.mu.Unlock()
	i := slices.IndexFunc(versions, func(v ParameterVersion) bool { return v.ID == id })
	if id == "latest" {
		i = len(versions) - 1
	}

	switch {
	case err != nil:
		writeError(w, err)
	case !atItsEndpoint(r, resource):
		writeError(w, errEndpoint)
	case i < 0:
		writeError(w, status.Errorf(codes.NotFound, "Resource '%s' was not found", resource))
	case !render:
		writeJSON(w, http.StatusOK, map[string]any{"name": name + "/versions/" + versions[i].ID, "disabled": versions[i].Disabled,
			"createTime": versions[i].Created})
	case versions[i].Disabled:
		writeError(w, status.Error(codes.FailedPrecondition, "The parameter version is disabled."))
	default:
		writeJSON(w, http.StatusOK, map[string]any{
			"parameterVersion": name + "/versions/" + versions[i].ID,
			"payload":          map[string][]byte{"data": []byte("__REF__(…)")}, "renderedPayload": []byte(versions[i].Rendered),
		})
	}
}

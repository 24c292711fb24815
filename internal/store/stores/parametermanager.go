package stores

import (
	"context"
	"encoding/json"
	"errors"
	"path"

	"google.golang.org/grpc/codes"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/google"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/store"
)

// parameterManager reads pm:// references, with the secrets inside them filled in by Google.
// It makes its one call by REST, since a second generated client would add to every Pod's start.
type parameterManager struct{ session *google.Session }

func (m parameterManager) Read(ctx context.Context, s reference.Secret) (store.Value, error) {
	body, err := m.session.Call(ctx, s.Host(), "/v1/"+s.Resource()+":render", nil)
	if refusal, refused := errors.AsType[*google.APIError](err); refused {
		return store.Value{}, m.explain(s, refusal)
	} else if err != nil {
		return store.Value{}, err
	}
	var reply struct {
		Version  string `json:"parameterVersion"`
		Rendered []byte `json:"renderedPayload"` // it has no checksum
	}
	if json.Unmarshal(body, &reply) != nil || reply.Version == "" {
		return store.Value{}, corrupted("%s did not answer with a parameter", s.Host())
	}
	return store.Value{Data: reply.Rendered, Version: path.Base(reply.Version)}, nil
}

const fixRender = "check that the version is enabled, and that the parameter's own identity may read each secret that it names"

func (m parameterManager) explain(s reference.Secret, e *google.APIError) diag.Diagnostic {
	switch e.Code {
	case codes.FailedPrecondition:
		return diag.Errorf(diag.SecretDisabled, "this version cannot be rendered (%s)", e.Message).WithFix(fixRender)
	case codes.Unavailable: // a disabled version has been reported to give HTTP 500
		return m.session.Explain(e).WithFix("if it lasts, " + fixRender)
	default:
		return explain(m.session, s, e, "project, location, name and version")
	}
}

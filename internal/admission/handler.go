package admission

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxBodyBytes fits an UPDATE, which carries two objects of up to 3 MiB.
	MaxBodyBytes = 8 << 20

	// The API server's default timeoutSeconds, and the most that it allows.
	defaultTimeout = 10 * time.Second
	maxTimeout     = 30 * time.Second
)

// Config is what a Handler needs.
type Config struct {
	Reviewer Reviewer
	Log      *slog.Logger
	Tokens   []string // if any, a review must carry one
	Version  string   // shown by the health route
	Project  string   // the Google Cloud project that holds traces, if known
}

// A Handler serves reviews on every path.
type Handler struct {
	config Config
	tokens tokenSet
}

// NewHandler returns a Handler.
func NewHandler(config Config) *Handler {
	return &Handler{config: config, tokens: newTokenSet(config.Tokens)}
}

// A refusal is the answer to what is not a review.
type refusal struct {
	status int
	cause  string
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if refused := h.serve(w, r); refused != nil {
		h.logRefusal(r, refused)
		writeJSON(w, refused.status, struct {
			Error string `json:"error"`
		}{refused.cause})
	}
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) *refusal {
	start := time.Now()
	path := segments(r.URL.Path)
	switch {
	case fromEnd(path, 1) == SegmentHealth && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		writeJSON(w, http.StatusOK, struct {
			Status  string `json:"status"`
			Version string `json:"version"`
		}{"ok", h.config.Version})
		return nil
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return &refusal{http.StatusMethodNotAllowed, "this is Keyferry's admission webhook: POST an AdmissionReview, or GET /health"}
	case !h.tokens.admits(r.Header, path):
		w.Header().Set("WWW-Authenticate", "Bearer")
		return &refusal{http.StatusUnauthorized, "the token is missing or wrong: put one of KEYFERRY_TOKENS in the URL's path, or send it as a bearer token"}
	}

	body, refused := readBody(w, r)
	if refused != nil {
		return refused
	}
	req, apiVersion, err := decodeReview(body)
	if err != nil {
		return &refusal{http.StatusBadRequest, err.Error()}
	}
	req.Route = routeOf(path)

	ctx, cancel := context.WithDeadline(r.Context(), start.Add(timeToDecide(r)))
	defer cancel()
	decision, err := h.decide(ctx, req)
	if err != nil {
		decision = Decision{Denial: "Keyferry failed on this request, through no fault of yours; its log has the cause under uid " + string(req.UID)}
	}
	writeJSON(w, http.StatusOK, newReply(apiVersion, req, decision))
	h.logDecision(r, req, decision, err, time.Since(start))
	return nil
}

// decide turns a panic into an error, so that the API server still gets a review.
func (h *Handler) decide(ctx context.Context, req *Request) (decision Decision, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = describePanic(value)
		}
	}()
	return h.config.Reviewer.Review(ctx, req)
}

// timeToDecide leaves a fifth of the API server's ?timeout for the network, so
// that the author gets our reason and not a time-out.
func timeToDecide(r *http.Request) time.Duration {
	timeout, err := time.ParseDuration(r.URL.Query().Get("timeout"))
	if err != nil || timeout <= 0 {
		timeout = defaultTimeout
	}
	return min(timeout, maxTimeout) * 4 / 5
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, *refusal) {
	tooLarge := &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over %d MiB, more than any review", MaxBodyBytes>>20)}
	if r.ContentLength > MaxBodyBytes {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, &refusal{http.StatusBadRequest, "the body ended early"}
	}
	return body, nil
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// An error here means that the caller has gone, and there is no one to tell.
	_ = json.MarshalWrite(w, value, jsontext.AllowInvalidUTF8(true))
}

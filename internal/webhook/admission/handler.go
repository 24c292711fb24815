package admission

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/decode"
	"github.com/keyferry/keyferry/internal/diag"
)

const (
	// The API server's default timeoutSeconds, and the most that it allows.
	defaultTimeout = 10 * time.Second
	maxTimeout     = 30 * time.Second

	writeTimeout = 5 * time.Second
)

// Config is what a Handler needs.
type Config struct {
	Reviewer Reviewer
	Log      *slog.Logger
	Recorder Recorder // may be nil
	Tokens   []string // if any, a review must carry one
	Version  string   // shown by the health route
	Project  string   // the Google Cloud project that holds traces, if known

	// Weigh estimates the bytes that deciding on a body will take.
	Weigh func(body []byte) int64
	// NewObject returns a pointer for Decoder to decode one of a review's objects into.
	NewObject func() any
	Decoder   decode.Decoder
}

// A Handler serves reviews on every path.
type Handler struct {
	config Config
	tokens tokenSet
	budget *budget
}

// NewHandler returns a Handler.
func NewHandler(config Config) *Handler {
	return &Handler{config: config, tokens: newTokenSet(config.Tokens), budget: newBudget()}
}

// A refusal is the answer to a request that is not a review.
type refusal struct {
	status int
	cause  string
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refused := h.serve(w, r)
	callerLeft := refused == refuseBusy && r.Context().Err() != nil
	if refused == nil || callerLeft {
		return
	}
	h.log(r, slog.LevelWarn, "refused", slog.Int("status", refused.status), slog.String("detail", refused.cause))
	if h.config.Recorder != nil {
		h.config.Recorder.Refused(refused.status)
	}
	if refused == refuseBusy {
		w.Header().Set("Retry-After", "1")
	}
	// net/http reads some more of an unread body before it answers, and must not wait for a stalled one.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readGrace / 4))
	writeJSON(w, refused.status, map[string]string{"error": refused.cause})
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) *refusal {
	path := segments(r.URL.Path)
	switch {
	case fromEnd(path, 1) == contract.SegmentHealth && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		writeJSON(w, http.StatusOK, map[string]string{"status": "ok", "version": h.config.Version})
		return nil
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return &refusal{http.StatusMethodNotAllowed, "this is Keyferry's admission webhook: POST an AdmissionReview, or GET /health"}
	case !h.tokens.admits(r.Header, path):
		w.Header().Set("WWW-Authenticate", "Bearer")
		return &refusal{http.StatusUnauthorized,
			"the token is missing or wrong: put one of KEYFERRY_TOKENS in the URL's path, or send it as a bearer token"}
	}
	return h.review(w, r, routeOf(path))
}

func (h *Handler) review(w http.ResponseWriter, r *http.Request, route Route) *refusal {
	start := time.Now()
	ctx, cancel := context.WithDeadline(r.Context(), start.Add(timeToDecide(r)))
	defer cancel()
	res := &reservation{budget: h.budget, cancel: cancel}
	defer res.release()
	body, refused := res.readBody(w, r)
	if refused != nil {
		return refused
	}
	weight, ok := res.reserveToDecide(r.Context(), body, h.config.Weigh)
	if !ok {
		return refuseBusy
	}
	newObject, decide := h.config.NewObject, h.decide
	if weight > maxWeight {
		newObject, decide = newSkipped, denyTooHeavy
	}
	review, err := decodeReview(h.config.Decoder, body, newObject)
	if err != nil {
		return &refusal{http.StatusBadRequest, err.Error()}
	}
	req := &review.Request
	req.Route = route

	decision, err := decide(ctx, req)
	if err != nil {
		failure := diag.Errorf(diag.Internal, "Keyferry failed on this request, through no fault of yours")
		decision = req.denyUnlessEdit(failure.WithFix("its log has the cause under uid %s", req.UID), "")
	}
	// A caller who does not read the reply must not hold our memory for long.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	writeJSON(w, http.StatusOK, newReply(review.APIVersion, req, decision))
	took := time.Since(start)
	h.logDecision(r, req, decision, err, took)
	if h.config.Recorder != nil {
		h.config.Recorder.Reviewed(route.Name(), outcomeOf(decision, err), codes(decision.Denial), took)
	}
	return nil
}

// denyUnlessEdit answers a request that we could not decide on. What is stored must stay editable, whatever we fail at.
func (req *Request) denyUnlessEdit(d diag.Diagnostic, summary string) Decision {
	if req.Operation == admissionv1.Update && req.SubResource == "" {
		return Decision{}
	}
	return Decision{Denial: diag.List{d}, Summary: summary}
}

func denyTooHeavy(_ context.Context, req *Request) (Decision, error) {
	d := diag.Errorf(diag.PodTooLarge, "the object has more values than Keyferry reads").WithFix("make it smaller")
	return req.denyUnlessEdit(d, "too many values"), nil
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

// writeJSON gives the length, so that the reply goes out whole and not in chunks.
func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	buffer := smallBuffers.get()
	defer smallBuffers.put(buffer)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // our replies hold nothing that can fail
	data := bytes.TrimSpace(buffer.Bytes())
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	_, _ = w.Write(data) // an error means that the caller has gone
}

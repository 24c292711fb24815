package admission

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/keyferry/keyferry/internal/diag"
)

// NewLogger returns a logger that writes JSON lines with the keys that Cloud Logging reads.
func NewLogger(w io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{
		Level: level,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			switch a.Key {
			case slog.MessageKey:
				a.Key = "message"
			case slog.LevelKey:
				if level, ok := a.Value.Any().(slog.Level); ok {
					a = slog.String("severity", strings.Replace(level.String(), "WARN", "WARNING", 1))
				}
			}
			return a
		},
	}))
}

// logDecision writes a decision's one line. The path may hold a token, and a
// denial or warning may quote the object, so none of them is in it.
func (h *Handler) logDecision(r *http.Request, req *Request, d Decision, failure error, took time.Duration) {
	level, outcome, detail := slog.LevelInfo, outcomeOf(d, failure), d.Summary
	switch outcome {
	case Failed:
		level, detail = slog.LevelError, failure.Error()
	case Denied:
		level = slog.LevelWarn
	}
	h.log(r, level, string(outcome),
		slog.String("uid", string(req.UID)),
		slog.String("review", req.Route.Name()),
		slog.String("operation", string(req.Operation)),
		slog.String("kind", req.Kind.Kind),
		slog.String("namespace", req.Namespace),
		slog.String("name", cmp.Or(req.Name, d.Name)),
		slog.String("detail", detail),
		slog.Int64("micros", took.Microseconds()),
	)
}

func (h *Handler) log(r *http.Request, level slog.Level, message string, attrs ...slog.Attr) {
	if trace := traceID(r.Header); trace != "" {
		if h.config.Project != "" {
			trace = "projects/" + h.config.Project + "/traces/" + trace
		}
		attrs = append(attrs, slog.String("logging.googleapis.com/trace", trace))
	}
	if lines := h.config.Log.Handler(); lines.Enabled(r.Context(), level) { // the Logger would look up its caller first
		record := slog.NewRecord(time.Now(), level, message, 0)
		record.AddAttrs(attrs...)
		_ = lines.Handle(r.Context(), record) // there is nowhere to report it
	}
}

// traceID reads W3C's header (VERSION-TRACE-SPAN-FLAGS), or else Google's (TRACE/SPAN;o=1).
func traceID(header http.Header) string {
	_, id, _ := strings.Cut(header.Get("Traceparent"), "-")
	if id == "" {
		id = header.Get("X-Cloud-Trace-Context")
	}
	const length = 32
	if len(id) < length || strings.Trim(id[:length], "0123456789abcdefABCDEF") != "" {
		return ""
	}
	return id[:length]
}

// describePanic shows a panic's value only if the runtime made it: any other may hold the object's text.
func describePanic(value any) error {
	if err, ok := value.(runtime.Error); ok {
		return fmt.Errorf("panic: %w\n%s", err, debug.Stack())
	}
	return fmt.Errorf("panic with a %T\n%s", value, debug.Stack())
}

// An Outcome is how a review ended. It is also the message of its log line.
type Outcome string

// The outcomes.
const (
	Allowed Outcome = "allowed"
	Patched Outcome = "patched"
	Denied  Outcome = "denied"
	Failed  Outcome = "failed" // an internal error
)

// A Recorder counts requests. Nothing that it is given is a caller's own text, so its labels are bounded.
type Recorder interface {
	// Reviewed gets the route's Name, and each of a denial's codes once.
	Reviewed(route string, outcome Outcome, codes []diag.Code, took time.Duration)
	// Refused gets the HTTP status of a request that was answered with no review.
	Refused(status int)
}

func outcomeOf(d Decision, failure error) Outcome {
	switch {
	case failure != nil:
		return Failed
	case len(d.Denial) > 0:
		return Denied
	case len(d.Patch) > 0:
		return Patched
	}
	return Allowed
}

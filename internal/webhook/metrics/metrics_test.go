package metrics

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/oci"
	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/internal/webhook"
)

func send(h http.Handler, method, path string, body []byte) string {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, path, bytes.NewReader(body)))
	return w.Body.String()
}

func wantLines(t *testing.T, r *Recorder, lines ...string) (text string) {
	t.Helper()
	text = send(r.Handler(), http.MethodGet, "/metrics", nil)
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("no line %s in:\n%s", line, text)
		}
	}
	return text
}

func TestRequestsAreCounted(t *testing.T) {
	r := New()
	h := webhook.New(webhook.Settings{RunnerImage: "example.com/keyferry:1", Tokens: []string{"t0ken"}, Recorder: r},
		slog.New(slog.DiscardHandler))
	send(h, http.MethodPost, "/t0ken/chosen/auto/mutate", podtest.Review(podtest.WithValue("sm://chosen/s")))
	send(h, http.MethodPost, "/t0ken/chosen", podtest.Review(podtest.WithValue("sm://chosen")))
	send(h, http.MethodPost, "/t0ken/validate", podtest.Review(podtest.WithValue("chosen")))
	send(h, http.MethodPost, "/chosen", nil)
	send(h, http.MethodPost, "/t0ken", podtest.Review(
		[]byte(`{"spec": {"containers": [{"name": "a", "image": "chosen.invalid/a", "args": ["$(sm://p/s)"]}]}}`)))
	if public := send(h, http.MethodGet, "/metrics", nil); strings.Contains(public, "keyferry_") {
		t.Errorf("the public port served %s", public)
	}

	text := wantLines(t, r,
		`keyferry_reviews_total{outcome="patched",route="mutate"} 2`, `keyferry_reviews_total{outcome="denied",route="mutate"} 1`,
		`keyferry_reviews_total{outcome="allowed",route="validate"} 1`, `keyferry_reviews_total{outcome="failed",route="mutate"} 0`,
		`keyferry_denials_total{code="reference-malformed"} 1`, `keyferry_review_duration_seconds_count{route="mutate"} 3`,
		`keyferry_refusals_total{status="401"} 1`, `keyferry_refusals_total{status="429"} 0`, `keyferry_lookups_total{result="failed"} 1`)
	if strings.Contains(text, "chosen") || strings.Contains(text, "t0ken") {
		t.Errorf("a label holds a caller's text:\n%s", text)
	}
}

type answer struct {
	inject.Image
	Err error
}

func (a answer) Lookup(context.Context, inject.Query) (inject.Image, error) { return a.Image, a.Err }

func TestLookupsAreCountedByResult(t *testing.T) {
	r, outage := New(), errors.New("down")
	for result, a := range map[string]answer{
		found: {}, stale: {Image: inject.Image{Stale: outage}}, unusable: {Err: oci.ErrNotLinux}, failed: {Err: outage},
	} {
		if _, err := r.Watch(a).Lookup(t.Context(), inject.Query{}); !errors.Is(err, a.Err) {
			t.Errorf("%s: %v", result, err)
		}
		wantLines(t, r, `keyferry_lookups_total{result="`+result+`"} 1`)
	}
}

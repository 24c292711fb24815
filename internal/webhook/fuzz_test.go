package webhook

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/internal/webhook/admission"
)

// Whatever comes, the answer is a 4xx or a review, nothing panics, and a patch applies and leaves nothing to patch.
func FuzzHandler(f *testing.F) {
	for seed := range uint64(12) {
		f.Add(uint8(seed), podtest.JSON(podtest.NewGenerator(seed).Pod()))
	}
	f.Add(uint8(0), podtest.WithValue("sm://p/s?key=a#1"))
	f.Add(uint8(0), []byte(`{"metadata":{"annotations":{"keyferry/wrap":"*","keyferry/refresh":"1m","keyferry/on-change":"a=hup,restart"}},
		"spec":{"volumes":[{"name":"v","image":{"reference":"a"}}],"containers":[{"name":"a","command":["a"]}]}}`))
	f.Add(uint8(5), podtest.Review(podtest.WithValue("sm://p/s")))
	f.Add(uint8(5), podtest.Review([]byte(`{"spec":{"template":{"spec":{"containers":[{"env":[{"name":"A","value":"sm://p"}]}]}}}}`),
		podtest.Object{"kind": podtest.Object{"group": "apps", "kind": "Deployment"},
			"operation": "UPDATE", "oldObject": podtest.Object{}}))

	var log bytes.Buffer
	handler := offline(f, admission.NewLogger(&log, slog.LevelError))

	f.Fuzz(func(t *testing.T, route uint8, data []byte) {
		path := []string{"/mutate", "/auto/mutate", "/validate"}[route%3]
		post := func(body []byte) *admissionv1.AdmissionResponse {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body)))
			var reply admissionv1.AdmissionReview
			err := json.Unmarshal(w.Body.Bytes(), &reply)
			if err != nil || log.Len() > 0 || (w.Code == http.StatusOK) != (reply.Response != nil) ||
				w.Code >= http.StatusInternalServerError {
				t.Fatalf("HTTP %d, %v: %s\n%s", w.Code, err, w.Body, &log)
			}
			return reply.Response
		}
		// Data is tried as the whole body, and then as the Pod in a sound review.
		post(data)
		if !json.Valid(data) {
			return
		}
		first := post(podtest.Review(data))
		if first == nil || first.Patch == nil {
			return
		}
		patched, err := podtest.Apply(data, first.Patch)
		if err != nil {
			t.Fatalf("%v: %s", err, first.Patch)
		}
		if again := post(podtest.Review(patched)); !again.Allowed || again.Patch != nil {
			t.Fatalf("our own output gets %s %s\n%s", again.Patch, again.Result, patched)
		}
	})
}

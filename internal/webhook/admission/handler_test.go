package admission

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/testing/podtest"
)

type reviewerFunc func(context.Context, *Request) (Decision, error)

func (f reviewerFunc) Review(ctx context.Context, req *Request) (Decision, error) { return f(ctx, req) }

func answer(d Decision) reviewerFunc {
	return func(context.Context, *Request) (Decision, error) { return d, nil }
}

var review = string(podtest.Review([]byte(`{"a":"hunter2"}`)))

func text(object any) string { return string(*object.(*json.RawMessage)) }

func post(path, body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
}

// newTestHandler weighs a body by its length and skips its objects, unless the config says otherwise.
func newTestHandler(config Config) *Handler {
	if config.Weigh == nil {
		config.Weigh = func(body []byte) int64 { return int64(len(body)) }
	}
	if config.NewObject == nil {
		config.NewObject = newSkipped
	}
	return NewHandler(config)
}

// serve returns the reply to one request, and the log.
func serve(reviewer Reviewer, r *http.Request, tokens ...string) (*httptest.ResponseRecorder, string) {
	var log bytes.Buffer
	w := httptest.NewRecorder()
	newTestHandler(Config{
		Reviewer: reviewer, NewObject: func() any { return new(json.RawMessage) },
		Log: NewLogger(&log, slog.LevelDebug), Tokens: tokens, Version: "v9", Project: "p",
	}).ServeHTTP(w, r)
	return w, log.String()
}

func response(t *testing.T, w *httptest.ResponseRecorder) *admissionv1.AdmissionResponse {
	t.Helper()
	var reply admissionv1.AdmissionReview
	if err := json.Unmarshal(w.Body.Bytes(), &reply); err != nil || reply.Response == nil || reply.Response.UID != podtest.UID {
		t.Fatalf("HTTP %d, %v: %s", w.Code, err, w.Body)
	}
	return reply.Response
}

func TestAnswersInKind(t *testing.T) {
	for _, version := range []string{versionV1, versionV1beta1} {
		for want, d := range map[string]Decision{
			`"allowed":true`: {},
			`"allowed":true,"patch":"W10=","patchType":"JSONPatch"`: {Patch: []byte("[]")},
			`"allowed":false,"status":{"metadata":{},"status":"Failure","message":"no [internal]","reason":"Forbidden",` +
				`"details":{"causes":[{"reason":"internal"}]},"code":403}`: {Denial: saying("no"), Patch: []byte("[]")},
		} {
			w, _ := serve(answer(d), post("/", strings.Replace(review, versionV1, version, 1)))
			want = `{"kind":"AdmissionReview","apiVersion":"` + version + `","response":{"uid":"` + podtest.UID + `",` + want + `}}`
			if got := w.Body.String(); got != want || w.Header().Get("Content-Type") != "application/json" {
				t.Errorf("\n got %s\nwant %s", got, want)
			}
		}
	}
}

func TestReviewerGetsTheObjectsAndTheRoute(t *testing.T) {
	body := `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{"oldObject": [1] ,"uid":"` + podtest.UID + `","object":
		{"a": 1}}}`
	for path, want := range map[string]Route{
		"/": {}, "/mutate": {}, "/keyferry": {}, "/auto": {}, "/validate/x": {}, "/health": {},
		"/validate": {Validate: true}, "/f/t/validate/": {Validate: true},
		"/auto/mutate": {Auto: true}, "/t//auto/x": {Auto: true}, "/auto/validate": {Validate: true, Auto: true},
		"/t/init/selects/auto/mutate":  {Auto: true, Delivery: "init"},
		"/t/init/policies/auto/mutate": {Auto: true, HasPolicies: true, Delivery: "init"},
	} {
		w, _ := serve(reviewerFunc(func(_ context.Context, req *Request) (Decision, error) {
			if req.Route != want || text(req.Object) != `{"a": 1}` || text(req.OldObject) != "[1]" {
				t.Errorf("%s: route %+v, object %s, old %s", path, req.Route, text(req.Object), text(req.OldObject))
			}
			return Decision{Patch: []byte("[]")}, nil
		}), post(path, body))
		if got := response(t, w); (got.Patch == nil) != want.Validate || (got.PatchType == nil) != want.Validate {
			t.Errorf("%s: a patch goes with a mutating review only: %s", path, w.Body)
		}
	}
}

func TestRefusesWhatIsNoReview(t *testing.T) {
	huge := strings.Repeat(" ", maxBodyBytes+1)
	chunked := post("/", huge)
	chunked.ContentLength = -1
	unread := httptest.NewRequest(http.MethodPost, "/", io.MultiReader())
	unread.ContentLength = maxBodyBytes + 1

	for _, c := range []struct {
		request *http.Request
		status  int
		cause   string
	}{
		{post("/", ""), 400, "not JSON"},
		{post("/", "<html>hunter2"), 400, "not JSON"},
		{post("/", review[:len(review)-9]), 400, "ends early"},
		{post("/", review+"{}"), 400, "not JSON"},
		{post("/", `["hunter2"]`), 400, "wrong type"},
		{post("/", `{"apiVersion":"v1","kind":"hunter2"}`), 400, "kind is not AdmissionReview"},
		{post("/", strings.Replace(review, versionV1, "hunter2", 1)), 400, "apiVersion"},
		{post("/", `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}`), 400, "no request"},
		{post("/", strings.Replace(review, podtest.UID, "", 1)), 400, "no uid"},
		{chunked, 413, "8 MiB"},
		{unread, 413, "8 MiB"},
		{httptest.NewRequest(http.MethodGet, "/", nil), 405, "POST an AdmissionReview"},
	} {
		w, log := serve(answer(Decision{}), c.request)
		var reply struct{ Error string }
		err := json.Unmarshal(w.Body.Bytes(), &reply)
		if err != nil || w.Code != c.status || !strings.Contains(reply.Error, c.cause) || strings.Contains(reply.Error+log, "hunter2") {
			t.Errorf("want %d with %q; got %d %s, and the log %s", c.status, c.cause, w.Code, w.Body, log)
		}
	}
}

func TestOurFailureIsADenial(t *testing.T) {
	for logged, reviewer := range map[string]reviewerFunc{
		"panic with a string": func(_ context.Context, req *Request) (Decision, error) { panic(text(req.Object)) },
		"index out of range": func(_ context.Context, req *Request) (Decision, error) {
			return Decision{Name: string(text(req.Object)[100])}, nil
		},
		"broken": func(context.Context, *Request) (Decision, error) { return Decision{}, errors.New("broken") },
	} {
		w, log := serve(reviewer, post("/", review))
		if got := response(t, w); got.Allowed || !strings.Contains(got.Result.Message, podtest.UID) {
			t.Errorf("%s: %s", logged, w.Body)
		}
		if w, _ := serve(reviewer, post("/", strings.Replace(review, "CREATE", "UPDATE", 1))); !response(t, w).Allowed {
			t.Errorf("%s denies an update", logged)
		}
		if !strings.Contains(log, logged) || !strings.Contains(log, `"severity":"ERROR"`) || strings.Contains(log, "hunter2") {
			t.Errorf("%s: %s", logged, log)
		}
	}
}

func TestTokens(t *testing.T) {
	for _, c := range []struct {
		path, authorization string
		status              int
	}{
		{"/old-t0ken", "", 200},
		{"/f/new-t0ken/auto/mutate", "", 200},
		{"/mutate", "bearer new-t0ken", 200},
		{"/mutate", "", 401},
		{"/mutate", "Bearer ", 401},
		{"/mutate", "Basic new-t0ken", 401},
		{"/new-t0ken2/mutate?new-t0ken", "", 401},
		{"/health", "", 401},
	} {
		r := post(c.path, review)
		r.Header.Set("Authorization", c.authorization)
		w, log := serve(answer(Decision{}), r, "old-t0ken", "new-t0ken")
		if w.Code != c.status || strings.Contains(log+w.Body.String(), "t0ken") {
			t.Errorf("%+v: got %d %s, and the log %s", c, w.Code, w.Body, log)
		}
	}
}

func TestHealthNeedsNoToken(t *testing.T) {
	w, _ := serve(nil, httptest.NewRequest(http.MethodGet, "/keyferry/health", nil), "t0ken")
	if w.Code != http.StatusOK || w.Body.String() != `{"status":"ok","version":"v9"}` {
		t.Errorf("%d %s", w.Code, w.Body)
	}
}

func TestLogLine(t *testing.T) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	for header, value := range map[string]string{
		"Traceparent": "00-" + trace + "-00f067aa0ba902b7-01", "X-Cloud-Trace-Context": trace + "/1;o=1",
	} {
		r := post("/", review)
		r.Header.Set(header, value)
		_, log := serve(answer(Decision{Denial: saying("hunter2"), Warnings: saying("hunter2"), Name: "a\nb", Summary: "why"}), r)
		var got podtest.Object
		if err := json.Unmarshal([]byte(log), &got); err != nil || strings.Count(log, "\n") != 1 {
			t.Fatalf("want one line of JSON: %v: %s", err, log)
		}
		want := podtest.Object{
			"severity": "WARNING", "message": "denied", "detail": "why", "time": got["time"], "micros": got["micros"],
			"uid": podtest.UID, "review": "mutate", "operation": "CREATE", "kind": "Pod", "namespace": "shop", "name": "a\nb",
			"logging.googleapis.com/trace": "projects/p/traces/" + trace,
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", header, diff)
		}
	}
}

func TestDecidesBeforeTheAPIServerGivesUp(t *testing.T) {
	for query, want := range map[string]time.Duration{
		"?timeout=5s": 4 * time.Second, "": 8 * time.Second, "?timeout=x": 8 * time.Second, "?timeout=1h": 24 * time.Second,
	} {
		if got := timeToDecide(post("/"+query, "")); got != want {
			t.Errorf("%q: %s; want %s", query, got, want)
		}
	}
}

func TestWarningsFitTheAPIServer(t *testing.T) {
	got := fitWarnings(append(saying("a\tb", strings.Repeat("é", 200)), make(diag.List, 20)...))
	if got[0] != "a b [internal]" || got[1] != strings.Repeat("é", 120)+"... [internal]" || got[len(got)-1] != "and 7 more warnings" {
		t.Errorf("%q", got)
	}
}

func saying(causes ...string) (list diag.List) {
	for _, cause := range causes {
		list = append(list, diag.Errorf(diag.Internal, "%s", cause))
	}
	return list
}

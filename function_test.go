package keyferry

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/podtest"
)

// test/platform builds the whole function as its builder does.
func TestHandlerReadsTheEnvironment(t *testing.T) {
	t.Setenv("KEYFERRY_RUNNER_IMAGE", "example.com/keyferry:1")
	t.Setenv("KEYFERRY_TOKENS", "t0ken")
	for path, want := range map[string]string{"/t0ken": `"patchType":"JSONPatch"`, "/": "token is missing"} {
		w := httptest.NewRecorder()
		handler().ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(podtest.Review(podtest.WithValue("sm://p/s")))))
		if !strings.Contains(w.Body.String(), want) {
			t.Errorf("%s: %s; want %s", path, w.Body, want)
		}
	}
}

// What the webhook and the runner link is paid for at every cold start and every Pod start.
func TestImportGraph(t *testing.T) {
	const (
		ours      = `github\.com/keyferry/keyferry/internal/`
		forTests  = ours + `(fakegoogle|podtest|testcert)|^testing$`
		inWebhook = `^k8s\.io/client-go|^google\.golang\.org/grpc|^cloud\.google\.com/go/secretmanager|` + ours + `(secrets|runner)|` + forTests
		notStd    = `^[^/]*\.`
	)
	for pkg, forbidden := range map[string]string{
		".":                     inWebhook,
		"./cmd/keyferry-server": inWebhook + `|functions-framework`,
		"./cmd/keyferry-runner": `k8s\.io/|go-json-experiment|^cloud\.google\.com/go/(storage|kms)|go-containerregistry|` + forTests,
		"./internal/check":      `^k8s\.io/client-go`,
		"./internal/reference":  notStd,
		"./internal/plan":       notStd,
		"./internal/quarantine": `^os$|` + notStd,
		"./internal/admission":  ours,
		"./internal/inject":     `go-containerregistry|` + ours + `(admission|entrypoint)`,
	} {
		out, err := exec.Command("go", "list", "-f", `{{join .Deps "\n"}}`, pkg).Output()
		if err != nil || len(out) == 0 {
			t.Fatalf("go list %s: %v", pkg, err)
		}
		pattern := regexp.MustCompile(forbidden)
		for dep := range strings.FieldsSeq(string(out)) {
			if pattern.MatchString(dep) {
				t.Errorf("%s must not link %s", pkg, dep)
			}
		}
	}
}

package keyferry

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/GoogleCloudPlatform/functions-framework-go/funcframework"

	"github.com/keyferry/keyferry/internal/podtest"
)

// The real framework serves it here. test/platform builds the whole function as its builder does.
func TestFrameworkServesTheWebhook(t *testing.T) {
	t.Setenv("FUNCTION_TARGET", "Webhook")
	t.Setenv("KEYFERRY_RUNNER_IMAGE", "example.com/keyferry:1")
	t.Setenv("KEYFERRY_TOKENS", "t0ken")
	free := httptest.NewServer(nil)
	free.Close()
	_, port, _ := net.SplitHostPort(free.Listener.Addr().String())
	failed := make(chan error)
	go func() { failed <- funcframework.StartHostPort("127.0.0.1", port) }()

	for path, want := range map[string]string{"/t0ken/mutate": `"patchType":"JSONPatch"`, "/": "token is missing"} {
		for {
			res, err := http.Post(free.URL+path, "application/json", bytes.NewReader(podtest.Review(podtest.WithValue("sm://p/s"))))
			if err == nil {
				body, _ := io.ReadAll(res.Body)
				if res.Body.Close(); !strings.Contains(string(body), want) {
					t.Errorf("%s: %s; want %s", path, body, want)
				}
				break
			}
			select {
			case err := <-failed:
				t.Fatal(err)
			case <-time.After(10 * time.Millisecond): // it does not listen yet
			}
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

package keyferry

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// What the webhook and the runner link is paid for at every cold start and every Pod start.
func TestImportGraph(t *testing.T) {
	const (
		ours      = `github\.com/keyferry/keyferry/internal/`
		forTests  = ours + `testing/|^testing$`
		inWebhook = `/pkg/v1/remote|^k8s\.io/client-go|^google\.golang\.org/grpc|^cloud\.google\.com/go/secretmanager|` + ours + `(runner|store|syntax|cli)|` + forTests
		notStd    = `^[^/]*\.`
	)
	for pkg, forbidden := range map[string]string{
		".":                            inWebhook + `|VictoriaMetrics`,
		"./cmd/keyferry-server":        inWebhook + `|functions-framework`,
		"./cmd/keyferry-runner":        `k8s\.io/|goccy/go-json|^cloud\.google\.com/go/(storage|kms)|go-containerregistry|` + ours + `(webhook|cli)|` + forTests,
		"./cmd/keyferry-shim":          `^(fmt|reflect|strings)$|` + ours + `(contract|diag|runner$)`,
		"./cmd/keyferry":               forTests,
		"./internal/analyze":           `^k8s\.io/client-go`,
		"./internal/sync":              `^k8s\.io/client-go/(kubernetes|informers)`,
		"./internal/register":          ours + `(inject|webhook)`,
		"./internal/reference":         notStd,
		"./internal/oci":               `^regexp|go-containerregistry|k8s\.io/`,
		"./internal/contract":          notStd,
		"./internal/runner/quarantine": `^os$|` + notStd,
		"./internal/webhook/admission": ours + `(pod|inject)`,
		"./internal/inject":            `go-containerregistry|` + ours + `(webhook|image)`,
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

// Package fmt links os, so this looks at what resolve and our packages under it import themselves.
func TestResolveIsPure(t *testing.T) {
	const format = `{{if not .Standard}}{{range .Imports}}{{$.ImportPath}} imports {{.}}{{"\n"}}{{end}}{{end}}`
	out, err := exec.Command("go", "list", "-deps", "-f", format, "./internal/resolve").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v", err)
	}
	impure := regexp.MustCompile(`keyferry/.* imports (os|os/.*|path/filepath|syscall|net|net/http.*|.*/rand.*|.*k8s\.io/.*|.*google.*)\n`)
	for _, line := range impure.FindAllString(string(out), -1) {
		t.Error(line)
	}
}

// A second user of the fast decoder would be a second way to read a review or a Pod.
func TestOnePackageImportsTheFastDecoder(t *testing.T) {
	const format = `{{range .Imports}}{{$.ImportPath}} imports {{.}}{{"\n"}}{{end}}`
	out, err := exec.Command("go", "list", "-test", "-f", format, "./...").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, "goccy/go-json") && !strings.Contains(line, "/internal/decode ") {
			t.Error(line)
		}
	}
}

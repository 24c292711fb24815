// Package platform tests the webhook as its two platforms build and run it.
package platform

import (
	"bytes"
	"syscall"
	"testing"

	"github.com/keyferry/keyferry/test/internal/harness"
)

func TestFunctionAndServerAgree(t *testing.T) {
	dir := t.TempDir()
	function, err := harness.BuildFunction(dir)
	harness.Check(t, err)
	server, err := harness.Build(dir, "keyferry-server")
	harness.Check(t, err)

	var patches [][]byte
	for _, binary := range []string{function, server} {
		port := harness.FreePort()
		p, err := harness.StartWebhook(dir, binary, port, "KEYFERRY_TOKENS=t0ken")
		harness.Check(t, err)
		t.Cleanup(p.Kill)
		response, err := harness.Post("http://127.0.0.1:"+port+"/t0ken/mutate?timeout=10s", harness.ReadFile(t, "examples/review.json"))
		harness.Check(t, err)
		patches = append(patches, response.Patch)
		if code := p.Stop(syscall.SIGTERM); binary == server && code != 0 {
			t.Errorf("the server's exit code after SIGTERM is %d", code)
		}

		out, err := harness.WebhookCommand(binary, port, "KEYFERRY_RUNNER_IMAGE=", "KEYFERRY_LOG_LEVEL=loud").CombinedOutput()
		if err == nil {
			t.Errorf("%s starts with bad settings", binary)
		}
		harness.Contains(t, string(out), `"severity":"ERROR"`, "KEYFERRY_RUNNER_IMAGE: not set", "KEYFERRY_LOG_LEVEL")
	}
	if len(patches[0]) == 0 || !bytes.Equal(patches[0], patches[1]) {
		t.Errorf("the function's patch: %s\nthe server's: %s", patches[0], patches[1])
	}
}

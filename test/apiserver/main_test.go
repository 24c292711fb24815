//go:build e2e

// Package apiserver runs the CLI and the webhook against real API servers on loopback. Run it with make e2e.
package apiserver

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyferry/keyferry/internal/webhook"
	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

const token = "t0ken-4f9a2c"

var cli, caFile string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "keyferry-apiserver")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if cli, err = harness.Build(dir, "keyferry"); err != nil {
		panic(err)
	}
	caFile = filepath.Join(dir, "ca.pem")
	if err := os.WriteFile(caFile, harness.Cert.PEM, 0o600); err != nil {
		panic(err)
	}
	m.Run()
}

func newHandler() http.Handler {
	return webhook.New(webhook.Settings{RunnerImage: harness.RunnerImage, Tokens: []string{token}}, slog.New(slog.DiscardHandler))
}

// A kube is an API server with no controllers, as one test sees it.
type kube struct {
	testing.TB
	*cluster.Cluster
}

func start(t testing.TB, version string, disabledPlugins ...string) kube {
	t.Helper()
	// Nothing here makes the default ServiceAccount.
	flag := "--disable-admission-plugins=" + strings.Join(append(disabledPlugins, "ServiceAccount"), ",")
	c, err := cluster.Start(t.TempDir(), cluster.Options{Version: version, Flags: []string{flag}})
	t.Cleanup(c.Stop)
	harness.Check(t, err)
	k := kube{t, c}
	k.kubectl("", "create", "namespace", "shop")
	return k
}

// serve returns the base URL of a handler, token included.
func (k kube) serve(handler http.Handler) string {
	server := harness.ServeTLS(handler)
	k.Cleanup(server.Close)
	return server.URL + "/" + token
}

func (k kube) kubectl(stdin string, args ...string) string {
	k.Helper()
	out, err := k.Kubectl(stdin, args...)
	harness.Check(k, err)
	return out
}

// keyferry runs the CLI, and returns its stdout and its exit code.
func (k kube) keyferry(args ...string) (stdout string, exitCode int) {
	k.Helper()
	var stderr strings.Builder
	cmd := exec.Command(cli, args...)
	cmd.Env, cmd.Stderr = []string{"KUBECONFIG=" + k.Kubeconfig}, &stderr
	out, _ := cmd.Output()
	printsManifest := args[0] == "manifest" || slices.Contains(args, "--dry-run")
	if !printsManifest && strings.Contains(string(out)+stderr.String(), token) {
		k.Errorf("%s printed the token:\n%s%s", args[0], out, &stderr)
	}
	if cmd.ProcessState.ExitCode() == 2 {
		return stderr.String(), 2
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func (k kube) manifest(url string, flags ...string) string {
	k.Helper()
	out, code := k.keyferry(append([]string{"manifest", "--url", url, "--ca-bundle", caFile}, flags...)...)
	if code != 0 {
		k.Fatal(out)
	}
	return out
}

func (k kube) unregister() {
	k.Helper()
	k.kubectl("", "delete", configurations, "--all")
	_, _ = k.Kubectl("", "delete", guardKinds, "--all") // an older cluster lacks them
}

// eventually waits for output with every phrase. An API server takes a moment to act on a registration.
func (k kube) eventually(output func() string, phrases ...string) (out string) {
	k.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		out = output()
		missing := false
		for _, phrase := range phrases {
			missing = missing || !strings.Contains(out, phrase)
		}
		if !missing || time.Now().After(deadline) {
			harness.Contains(k, out, phrases...)
			return out
		}
	}
}

// create returns a function that creates an object as a dry run, and gives the object or the refusal.
func (k kube) create(path string, object []byte) func() string {
	return func() string {
		result := k.Client.RESTClient().Post().AbsPath(path).Param("dryRun", "All").
			SetHeader("Content-Type", "application/json").Body(object).Do(k.Context())
		body, _ := result.Raw()
		if err := result.Error(); err != nil {
			return fmt.Sprint("refused: ", err)
		}
		return "created: " + string(body)
	}
}

func (k kube) store(objects string, flags ...string) {
	k.Helper()
	k.kubectl(objects, append([]string{"apply", "-n=shop", "-f", "-"}, flags...)...)
}

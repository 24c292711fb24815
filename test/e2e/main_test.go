//go:build e2e

// Package e2e runs Pods on a real API server and kubelet. Run it with make e2e.
package e2e

import (
	"errors"
	"fmt"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/fakegoogle"
	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// What the tests share. Each has namespaces of its own.
var (
	workDir      = os.Getenv("E2E_DIR")
	certFile     = filepath.Join(workDir, "tls.crt")
	keyFile      = filepath.Join(workDir, "tls.key")
	kube         *cluster.Cluster
	google       *fakegoogle.Server
	serverBinary string
	serverURL    string
	cliBinary    string
)

func TestMain(m *testing.M) {
	// Nothing is stopped here: the sandbox ends every process with the test.
	if err := setUp(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	m.Run()
}

func setUp() (err error) {
	if cluster.NodeIP() == "" || workDir == "" {
		return errors.New("these tests need their sandbox; run make e2e")
	}
	version, known := map[string]string{"new": cluster.Newest, "old": cluster.Version}[os.Getenv("E2E_CLUSTER")]
	if !known {
		return errors.New("E2E_CLUSTER must be new or old")
	}
	if cliBinary, err = harness.Build(workDir, "keyferry"); err != nil {
		return err
	}
	if google, err = fakegoogle.Start(cluster.NodeIP()); err != nil {
		return err
	}
	storeSecrets()
	google.SetFault(disturb)
	if err := serveImages(); err != nil {
		return err
	}
	if kube, err = cluster.Start(filepath.Join(workDir, "cluster"), cluster.Options{Version: version, Flags: cluster.NodeFlags}); err != nil {
		return err
	}
	if err := kube.StartNode(busyboxImage); err != nil {
		return err
	}
	return errors.Join(deployServer(), deployFunction(), deployLaterWebhook())
}

// onNewestOnly keeps a test from the old cluster, which lacks a feature or would add nothing.
func onNewestOnly(t *testing.T) {
	if os.Getenv("E2E_CLUSTER") != "new" {
		t.Skip("it runs on the new cluster")
	}
}

func webhookEnv() []string {
	return []string{"KEYFERRY_RUNNER_IMAGE=" + runnerImage, "KEYFERRY_REGISTRIES=" + registryHost}
}

// startServer runs keyferry-server with its own TLS. env overrides its settings.
func startServer(port string, env ...string) (*harness.Process, error) {
	tls := []string{"KEYFERRY_TLS_CERT_FILE=" + certFile, "KEYFERRY_TLS_KEY_FILE=" + keyFile}
	return harness.StartWebhook(workDir, serverBinary, port, slices.Concat(webhookEnv(), tls, env)...)
}

func deployServer() (err error) {
	serverBinary, err = harness.Build(workDir, "keyferry-server")
	if err := errors.Join(err,
		os.WriteFile(certFile, harness.Cert.PEM, 0o600),
		os.WriteFile(keyFile, harness.Cert.KeyPEM, 0o600),
	); err != nil {
		return err
	}
	port := harness.FreePort()
	if _, err := startServer(port); err != nil {
		return err
	}
	serverURL = "https://127.0.0.1:" + port
	return errors.Join(registerURL(viaServer, serverURL), registerURL(viaInstaller, serverURL, "--delivery=init"))
}

// deployFunction puts TLS in front of the function, as its platform does. Unlike the server, it pins an operator's Pods too.
func deployFunction() error {
	binary, err := harness.BuildFunction(workDir)
	if err != nil {
		return err
	}
	port := harness.FreePort()
	if _, err := harness.StartWebhook(workDir, binary, port, append(webhookEnv(), "KEYFERRY_PIN_IMAGES=on")...); err != nil {
		return err
	}
	front := harness.ServeTLS(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port}))
	return registerURL(viaFunction, front.URL)
}

//go:build e2e

package e2e

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/internal/testing/testcert"
	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// The Makefile installs these.
const (
	nginxTool      = "nginx-1.31.1"
	prometheusTool = "prometheus-2.34.0"
	redisTool      = "redis-server-8.8.0"
)

var nginxProgram = filepath.Join(os.Getenv("KEYFERRY_TOOLS"), nginxTool, "sbin/nginx")

// hostPaths returns what a container must mount to run the programs that the Makefile has installed.
func hostPaths() []string {
	libraries, _ := filepath.Glob("/lib*")
	return append(libraries, "/usr/lib", "/usr/sbin", os.Getenv("KEYFERRY_TOOLS"))
}

// installChart installs testdata/chart with real Helm, and returns the Pod's address once it is ready.
func (ns namespace) installChart(values podtest.Object) string {
	ns.Helper()
	values["programs"] = podtest.Object{
		"redis": harness.Tool(redisTool, "redis-server"), "prometheus": harness.Tool(prometheusTool, "prometheus"),
		"nginx": nginxProgram,
	}
	values["hostPaths"] = hostPaths()
	_, err := harness.Helm{Tool: harness.Helm4, Home: ns.TempDir(), Kubeconfig: kube.Kubeconfig}.Run(values, "install", "shop", "testdata/chart", "--namespace="+ns.name)
	harness.Check(ns, err)
	return ns.awaitPod("be ready", func(pod *corev1.Pod) bool {
		ready := 0
		for _, status := range pod.Status.ContainerStatuses {
			if status.RestartCount > 0 {
				ns.Fatalf("%s has failed:\n%s", status.Name, ns.logs("app", status.Name))
			} else if status.Ready {
				ready++
			}
		}
		return ready == len(pod.Spec.Containers)
	}).Status.PodIP
}

// scrapeTarget returns an address for Prometheus to scrape, and the passwords that it is scraped with.
func scrapeTarget(t *testing.T) (address string, passwords chan string) {
	listener, err := net.Listen("tcp", cluster.NodeIP()+":0")
	harness.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	passwords = make(chan string, 1)
	go http.Serve(listener, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { //nolint:errcheck // ends with the test
		_, password, _ := r.BasicAuth()
		select {
		case passwords <- password:
		default:
		}
	}))
	return listener.Addr().String(), passwords
}

// The chart is installed twice: with the secrets as its values, and with references. The servers must behave alike.
func TestChartWithRealServers(t *testing.T) {
	t.Parallel()
	const redisPassword, scrapePassword = "p@ss/w:rd", password + " # it's: [a]\n\\"
	cert := testcert.New("nginx.test")
	google.Set("shop-prod/redis", redisPassword)
	google.Set("shop-prod/scrape", scrapePassword)
	google.Set("shop-prod/tls-key", string(cert.KeyPEM))

	for via, values := range map[route][3]string{
		viaNothing: {redisPassword, scrapePassword, string(cert.KeyPEM)},
		viaServer:  {"sm://shop-prod/redis", "sm://shop-prod/scrape", "sm://shop-prod/tls-key"},
	} {
		t.Run(string(via), func(t *testing.T) {
			t.Parallel()
			target, scrapedWith := scrapeTarget(t)
			address := newNamespace(t, via, nil).installChart(podtest.Object{
				"podAnnotations": podtest.Object{"keyferry/files": "*"},
				"redis":          podtest.Object{"password": values[0]},
				"prometheus":     podtest.Object{"password": values[1], "target": target},
				"nginx":          podtest.Object{"key": values[2], "certificate": string(cert.PEM)},
			})

			for password, want := range map[string]string{redisPassword: "OK", "sm://shop-prod/redis": "WRONGPASS"} {
				out, _ := exec.Command(harness.Tool(redisTool, "redis-cli"), "-h", address, "auth", password).CombinedOutput()
				harness.Contains(t, string(out), want)
			}

			config := cert.ClientConfig()
			config.ServerName = "nginx.test"
			res, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config}}).Get("https://" + address + ":8443")
			harness.Check(t, err)
			defer res.Body.Close()
			body, _ := io.ReadAll(res.Body)
			harness.Contains(t, string(body), "from nginx")

			select {
			case got := <-scrapedWith:
				if got != scrapePassword {
					t.Errorf("Prometheus sent the password %q", got)
				}
			case <-time.After(2 * time.Minute):
				t.Error("Prometheus never scraped")
			}
		})
	}
}

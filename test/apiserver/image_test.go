//go:build e2e

package apiserver

import (
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/keyferry/keyferry/internal/webhook"
	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// A shop is an API server whose webhook reads one registry. Its tags 1 and 2 have the same entrypoint, and 3 has another.
type shop struct {
	kube
	repository, url string
}

func startShop(t *testing.T, version string, flags ...string) shop {
	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(images.Close)
	host := images.Listener.Addr().String()
	settings := webhook.Settings{RunnerImage: harness.RunnerImage, Tokens: []string{token}}
	harness.Check(t, settings.Lookups.SetRegistries([]string{host}))

	s := shop{kube: start(t, version), repository: host + "/app:"}
	s.push("1", "/one")
	s.push("2", "/one")
	s.push("3", "/three")
	s.url = s.serve(webhook.New(settings, slog.New(slog.DiscardHandler)))
	s.apply(s.manifest(s.url, flags...))
	s.eventually(s.create(pods, []byte(s.pod("trial", "1", ""))), runner)
	return s
}

// push returns the image's name with its digest.
func (s shop) push(tag, entrypoint string) (pinned string) {
	image, err := mutate.Config(empty.Image, v1.Config{Entrypoint: []string{entrypoint}, Env: []string{"TAG=" + tag}})
	harness.Check(s, err)
	harness.Check(s, crane.Push(image, s.repository+tag))
	digest, err := image.Digest()
	harness.Check(s, err)
	return s.repository + tag + "@" + digest.String()
}

// pod has a container web with no command, and a container own with one. metadata is more members, each with its comma.
func (s shop) pod(name, tag, metadata string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {%s "name": %q, "namespace": "shop"}, "spec": {"containers": [
		{"name": "web", "image": %[3]q, "env": [{"name": "A", "value": "sm://p/s"}]},
		{"name": "own", "image": %[3]q, "command": ["/own", "$(sm://p/s)"]}]}}`, metadata, name, s.repository+tag)
}

func (s shop) imageOf(name string) string {
	return s.kubectl("", "get", "pod", name, "-n", "shop", "-o=jsonpath={.spec.containers[0].image}")
}

// setImage returns what kubectl prints.
func (s shop) setImage(object, container, tag string, flags ...string) string {
	out, _ := s.Kubectl("", append([]string{"set", "image", object, "-n", "shop", container + "=" + s.repository + tag}, flags...)...)
	return out
}

func TestUpdatesKeepACommandWithItsImage(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"1.29.4", cluster.Newest} {
		t.Run(version, func(t *testing.T) {
			flag := "--kube-version=" + version
			s := startShop(t, version, flag)
			for name, how := range map[string]string{"a": "--server-side=false", "b": "--server-side=true"} {
				first := s.push("moving", "/one")
				s.kubectl(s.pod(name, "moving", ""), "apply", how, "-f", "-")
				s.push("moving", "/moved")
				s.kubectl(s.pod(name, "moving", ""), "apply", how, "-f", "-")
				harness.Contains(t, s.imageOf(name), first)
				for range 2 {
					s.kubectl(s.pod(name, "2", ""), "apply", how, "-f", "-")
					harness.Contains(t, s.imageOf(name), s.push("2", "/one"))
				}
			}
			harness.Contains(t, s.setImage("pod/a", "web", "1"), "image updated")
			harness.Contains(t, s.setImage("pod/a", "web", "3"), "has another", "[entrypoint-changed]")
			harness.Contains(t, s.imageOf("a"), s.push("1", "/one"))

			s.kubectl(s.pod("exempt", "1", `"annotations": {"keyferry/pin": "off"},`), "apply", "-f", "-")
			harness.Contains(t, s.setImage("pod/exempt", "web", "3"), "[entrypoint-changed]")
			// An earlier release left no such annotation.
			s.kubectl(s.pod("earlier", "1", ""), "apply", "-f", "-")
			s.kubectl("", "annotate", "pod", "earlier", "-n", "shop", "entrypoint.keyferry/web-")

			s.apply(s.manifest("https://127.0.0.1:"+harness.FreePort(), flag))
			s.eventually(func() string { return s.setImage("pod/a", "web", "2", "--dry-run=server") }, "image.pods.keyferry", "refused")
			harness.Contains(t, s.setImage("pod/exempt", "web", "3"), "image.pods.keyferry")
			harness.Contains(t, s.setImage("pod/a", "web", "1"), "image.pods.keyferry") // as a second apply would undo the pin
			harness.Contains(t, s.setImage("pod/a", "own", "3"), "image updated")
			harness.Contains(t, s.setImage("pod/earlier", "web", "3"), "image updated")
			s.kubectl("", "label", "pod", "a", "-n", "shop", "tier=front")
			s.kubectl("", "annotate", "pod", "a", "-n", "shop", "note=any")
			for _, finalizers := range []string{`["example.com/hold"]`, "null"} {
				s.kubectl("", "patch", "pod", "a", "-n", "shop", "--type=merge", `--patch={"metadata": {"finalizers": `+finalizers+`}}`)
			}
			harness.Contains(t, s.imageOf("a"), s.push("1", "/one"))
		})
	}
}

// A registration from before image.pods.keyferry keeps commands with their images for as long as the webhook is up.
func TestRegistrationWithoutTheImageWebhook(t *testing.T) {
	t.Parallel()
	s := startShop(t, cluster.Version)
	s.kubectl("", "patch", "validatingwebhookconfiguration", "keyferry",
		`--patch={"webhooks": [{"name": "image.pods.keyferry", "$patch": "delete"}]}`)
	for range 2 {
		s.kubectl(s.pod("a", "1", ""), "apply", "-f", "-")
		harness.Contains(t, s.imageOf("a"), s.push("1", "/one"))
	}
	harness.Contains(t, s.setImage("pod/a", "web", "3"), "update.pods.keyferry", "[entrypoint-changed]")
	harness.Contains(t, s.setImage("pod/a", "web", "2"), "image updated")
	harness.Contains(t, s.imageOf("a"), s.push("2", "/one"))
}

func TestSetImageOnAnInjectedTemplate(t *testing.T) {
	t.Parallel()
	s := startShop(t, cluster.Version)
	template := strings.Replace(s.pod("web", "1", `"labels": {"app": "web"},`), `"apiVersion": "v1", "kind": "Pod",`, "", 1)
	file := filepath.Join(t.TempDir(), "web.json")
	harness.Check(t, os.WriteFile(file, []byte(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
		"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": `+template+`}}`), 0o600))
	injected, _ := s.keyferry("inject", "--runner-image", harness.RunnerImage, "-n", "shop", "-f", file)
	harness.Contains(t, injected, s.push("1", "/one"))
	s.kubectl(injected, "apply", "-n", "shop", "-f", "-")

	harness.Contains(t, s.setImage("deployment/web", "web", "3"), "image updated")
	stored := s.kubectl("", "get", "deployment", "web", "-n", "shop", "-o=jsonpath={.spec.template}")
	harness.Contains(t, s.create(pods, []byte(stored))(), `"--","/three"]`, s.push("3", "/three"))

	// Pods that skip the webhook would keep the template's command.
	s.kubectl(injected, "apply", "-n", "shop", "-f", "-")
	s.kubectl("", "patch", "deployment", "web", "-n", "shop",
		`--patch={"spec": {"template": {"metadata": {"annotations": {"keyferry/skip": "*"}}}}}`)
	harness.Contains(t, s.setImage("deployment/web", "web", "3"), "[entrypoint-changed]")
}

package runner

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/testing/testcert"
)

func TestEntrypointThatTheInstallerRead(t *testing.T) {
	c := newContainer(t, "DB=sm://shop-prod/db").installed().with("--container=web", "--from-image")
	c.start("a").wantRefusal(exitCannotResolve, "keyferry-install did not leave", "[entrypoint-unknown]")

	c.write("keyferry/bin/entrypoint-web.json", `{"entrypoint": ["printf", "[%s]", "$(DB)"], "cmd": ["unused"]}`)
	c.env = append(c.env, "KEYFERRY_EXPAND_ARG_1==-p"+marked("DB", "sm://shop-prod/db"))
	if got, _ := c.start("first", "-psm://shop-prod/db").wait(0); got != "[$(DB)][first][-p"+password+"]" {
		t.Error(got)
	}
}

// An image of the user's own may have the runner alone. The installer's variables, here a CA, apply to its lookups.
func TestRunnerAloneReadsAnEntrypoint(t *testing.T) {
	c := newContainer(t, "DB=sm://shop-prod/db").withoutShim()
	cert := testcert.New("127.0.0.1")
	server := httptest.NewUnstartedServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	server.TLS, server.Config.ErrorLog = cert.ServerConfig(), log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	name := server.Listener.Addr().String() + "/app"
	app, err := mutate.Config(empty.Image, v1.Config{Entrypoint: []string{"printenv"}, Cmd: []string{"DB"}})
	check(t, err)
	check(t, crane.Push(app, name, crane.WithTransport(&http.Transport{TLSClientConfig: cert.ClientConfig()})))

	installer := exec.Command(c.binary, "install", c.dir+contract.BinDir, "--lookup=web="+name, "--lookup=other="+name+":absent")
	installer.Env = []string{"SSL_CERT_FILE=" + c.write("registry.pem", string(cert.PEM))}
	out, err := installer.CombinedOutput()
	if err == nil || !strings.HasPrefix(string(out), `keyferry: container "other": the Pod cannot read`) {
		t.Errorf("%v\n%s", err, out)
	}
	p := c.installed().with("--container=web", "--from-image").command()
	p.cmd.Args = p.cmd.Args[:slices.Index(p.cmd.Args, "--")+1]
	check(t, p.cmd.Start())
	if got, _ := p.wait(0); got != password+"\n" {
		t.Error(got)
	}
}

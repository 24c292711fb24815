package runner

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/fakegoogle"
)

func TestParameters(t *testing.T) {
	const regional = "projects/p/locations/" + fakegoogle.Region + "/parameters/config"
	c := newContainer(t, "OLD=pm://p/config#v1", "USER=pm://p/config?key=user", "ALL=pm://p/config?fields=all&prefix=DB_",
		"NEAR=pm://"+regional+"?trim=true",
		"URL=db://u:$(pm://p/config?key=pw)@db", "ABSENT=pm://p/absent?optional=true", "KEY=pm://p/config?key=pw&encode=base64&destination=tempfile", "NPM=npm://p/config")
	c.google.PutParameter("p/config", fakegoogle.ParameterVersion{ID: "v1", Rendered: "first"},
		fakegoogle.ParameterVersion{ID: "v2", Rendered: `{"user": "alice", "pw": "p@ss"}`})
	c.google.PutParameter(regional, fakegoogle.ParameterVersion{ID: "a", Rendered: "regional\n"})
	c.start().wantEnv(map[string]string{"OLD": "first", "USER": "alice", "DB_pw": "p@ss", "NEAR": "regional", "URL": "db://u:p%40ss@db",
		"ABSENT": unset, "NPM": "npm://p/config"})
	c.wantFile(c.start().appEnv()["KEY"], "cEBzcw==")

	c.google.PutParameter("p/config", fakegoogle.ParameterVersion{ID: "v2", Disabled: true})
	c.start().wantRefusal(exitCannotResolve, "OLD (pm://p/config#v1): not found", "cannot be rendered", "the parameter's own identity")
}

func TestSecretsDirectory(t *testing.T) {
	c := newContainer(t, "KEYFERRY_SECRETS_DIR=secrets", "DB=sm://p/db#3", "NEAR=sm://projects/p/locations/us-east1/secrets/db",
		"CONFIG=pm://p/db?trim=true",
		"OLD=berglas://p/tls/key", "ABSENT=sm://p/absent?optional=true")
	c.start().wantRefusal(exitCannotResolve, "KEYFERRY_SECRETS_DIR: it names no directory")
	check(t, os.MkdirAll(c.dir+"/secrets/p/tls", 0o700))
	c.write("secrets/p/db", marker+"\n")
	c.write("secrets/p/tls/key", "key")
	c.start().wantEnv(map[string]string{"DB": marker + "\n", "NEAR": marker + "\n", "CONFIG": marker, "OLD": "key", "ABSENT": unset})

	c.env = append(c.env, "A=sm://p/absent", "B=berglas://p/../../ca.pem", "C=sm://p/tls")
	c.start().wantRefusal(exitCannotResolve, `there is no file "secrets/p/absent"`, "leads out of", "is not a file")
	if n := c.google.Connections(); n > 0 {
		t.Errorf("%d connections", n)
	}
}

func TestLaptopWithNoCredentialsIsToldAtOnce(t *testing.T) {
	address, _ := closedPort(t)
	c := newContainer(t, "DB=sm://shop-prod/db", "GCE_METADATA_HOST="+address)
	c.env = slices.DeleteFunc(c.env, func(entry string) bool { return strings.HasPrefix(entry, "KUBERNETES_") })
	if said := c.start().wantRefusal(exitCannotResolve, "gcloud auth application-default login"); strings.Contains(said, "GKE") ||
		strings.Contains(said, "gave up") {
		t.Error(said)
	}
	c.env = append(c.env, "KEYFERRY_TIMEOUT=1s")
	c.start().wantRefusal(exitCannotResolve, "gave up after 1s")
}

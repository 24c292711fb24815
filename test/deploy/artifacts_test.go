//go:build e2e

package deploy

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/keyferry/keyferry/test/internal/harness"
)

func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, args, err, out)
	}
	return string(out)
}

// copyCheckout copies what a clone would have once this work is committed.
func copyCheckout(t *testing.T, dir string) {
	output(t, harness.Root(), "sh", "-c",
		`git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT - | tar -xC "$0"`, dir)
}

// checkImage builds uploaded source for arm64. test/e2e builds and runs the host's architecture.
func checkImage(t *testing.T, source string) {
	t.Run("the upload builds an image", func(t *testing.T) {
		scripts := filepath.Join(harness.Root(), "test/scripts")
		if why, err := exec.Command(scripts+"/sandbox.sh", "--check").Output(); err != nil && os.Getenv("KEYFERRY_REQUIRE_KUBELET") == "" {
			t.Skipf("buildah cannot run on this host: %s", why)
		}
		archive := filepath.Join(t.TempDir(), "image.tar")
		output(t, ".", scripts+"/image.sh", source, archive, "--build-arg=TARGETARCH=arm64", "--build-arg=VERSION=v1.2.3-test")
		image, err := crane.Load(archive)
		harness.Check(t, err)
		config, err := image.ConfigFile()
		harness.Check(t, err)
		if c := config.Config; c.User != "65532" || !slices.Equal(c.Entrypoint, []string{"/keyferry-server"}) ||
			c.Labels["org.opencontainers.image.version"] != "v1.2.3-test" {
			t.Errorf("%+v", c)
		}

		var programs []string
		files := tar.NewReader(mutate.Extract(image))
		for header, err := files.Next(); err == nil; header, err = files.Next() {
			content, _ := io.ReadAll(files)
			if program, err := elf.NewFile(bytes.NewReader(content)); err == nil && program.Machine == elf.EM_AARCH64 &&
				(bytes.Contains(content, []byte("v1.2.3-test")) || header.Name == "keyferry-shim") { // it never prints a version
				programs = append(programs, header.Name)
			}
		}
		slices.Sort(programs)
		want := []string{"keyferry-lookup", "keyferry-runner", "keyferry-server", "keyferry-shim", "usr/local/bin/keyferry"}
		if !slices.Equal(programs, want) {
			t.Errorf("its arm64 programs with the version are %q", programs)
		}
	})
}

func TestProgramsWorkOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	clone, installed, unpacked := t.TempDir(), t.TempDir(), t.TempDir()
	copyCheckout(t, clone)
	output(t, clone, "env", "GOBIN="+installed, "go", "install", "./cmd/...")
	output(t, clone, "make", "dist", "VERSION=v1.2.3", "PLATFORMS=linux/"+runtime.GOARCH)
	output(t, clone+"/dist", "sha256sum", "--check", "SHA256SUMS")
	output(t, unpacked, "tar", "-xzf", clone+"/dist/keyferry-v1.2.3-linux-"+runtime.GOARCH+".tar.gz", "--strip-components=1")
	harness.Check(t, os.RemoveAll(clone))

	harness.Contains(t, output(t, unpacked, "./keyferry", "version")+output(t, unpacked, "ls"), "v1.2.3\n", "LICENSE")
	for _, dir := range []string{installed, unpacked} {
		harness.Contains(t, output(t, dir, "./keyferry", "manifest", "--url=https://example.com"), "kind: ValidatingWebhookConfiguration")
		harness.Contains(t, output(t, dir, "env", "-i", "./keyferry-runner", "exec", "--", "/bin/echo", "started"), "started")
		port := harness.FreePort()
		p, err := harness.StartWebhook(dir, filepath.Join(dir, "keyferry-server"), port)
		harness.Check(t, err)
		response, err := harness.Post("http://127.0.0.1:"+port, harness.ReadFile(t, "examples/review.json"))
		p.Kill()
		if err != nil || !strings.Contains(string(response.Patch), "keyferry-install") {
			t.Errorf("%+v, %v", response, err)
		}
	}
}

//go:build e2e

package e2e

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/internal/testing/testcert"
	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// In a labelled namespace, most copies have no reference. These tests, and the twins named charts-*, want the app not to notice them.

// store creates or replaces an object, which may be too large for a client-side apply.
func (ns namespace) store(kind, name string, data podtest.Object) {
	ns.Helper()
	field := map[string]string{"Secret": "stringData", "ConfigMap": "data"}[kind]
	object := podtest.Object{"apiVersion": "v1", "kind": kind, "metadata": podtest.Object{"name": name}, field: data}
	_, err := ns.try(string(podtest.JSON(object)), "apply", "--server-side", "-f", "-")
	harness.Check(ns, err)
}

// syncVolumes has the kubelet look at the Pod's volumes now.
func (ns namespace) syncVolumes() {
	ns.Helper()
	ns.kubectl("annotate", "pod", "app", "--overwrite", "sync="+rand.Text())
}

// serveSSH starts a server that takes any key, and answers a command with the key's type.
func serveSSH(t *testing.T, hostKey ed25519.PrivateKey) (port string) {
	signer, signerErr := ssh.NewSignerFromKey(hostKey)
	listener, err := net.Listen("tcp", cluster.NodeIP()+":0")
	harness.Check(t, errors.Join(signerErr, err))
	t.Cleanup(func() { _ = listener.Close() })
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		return &ssh.Permissions{Extensions: map[string]string{"type": key.Type()}}, nil
	}}
	config.AddHostKey(signer)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answerSSH(conn, config)
		}
	}()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port
}

// answerSSH ignores errors, which the client reports.
func answerSSH(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	client, sessions, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for session := range sessions {
		channel, commands, err := session.Accept()
		if err != nil {
			return
		}
		if command := <-commands; command != nil {
			_ = command.Reply(true, nil)
		}
		_, _ = fmt.Fprintln(channel, "logged in with", client.Permissions.Extensions["type"])
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		_ = channel.Close()
	}
}

func TestRealProgramsRunOnCopiesAsOnTheirTwins(t *testing.T) {
	t.Parallel()
	cert := testcert.New("app.test")
	_, key, _ := ed25519.GenerateKey(nil)
	openSSH, err := ssh.MarshalPrivateKey(key, "")
	harness.Check(t, err)
	manifests := strings.NewReplacer(
		"NGINX", nginxProgram, "REDIS:", harness.Tool(redisTool, "")+":", "PROMETHEUS", harness.Tool(prometheusTool, "prometheus"),
		"SSH_HOST", cluster.NodeIP(), "SSH_PORT", serveSSH(t, key),
	).Replace(withHostPrograms(string(harness.ReadFile(t, "test/e2e/testdata/programs.yaml"))))

	twin, copied := newNamespace(t, viaNothing, auto), newNamespace(t, viaServer, auto)
	for _, ns := range []namespace{twin, copied} {
		ns.store("Secret", "tls", podtest.Object{"tls.key": string(cert.KeyPEM), "tls.crt": string(cert.PEM)})
		ns.store("Secret", "keys", podtest.Object{"deploy.pem": string(cert.KeyPEM), "git": string(pem.EncodeToMemory(openSSH))})
		ns.apply(manifests)
	}
	want := twin.outcome()
	harness.Contains(t, want, "Succeeded", "/tls/tls.key 644", "/shared/deploy.pem 644", "served over TLS", "PONG", `"name":"mounted"`,
		"it refuses a key at 0644\nverified", "logged in with ecdsa-sha2-", "logged in with ssh-ed25519\nlogged in with ssh-ed25519")
	if diff := cmp.Diff(want, copied.outcome()); diff != "" {
		t.Errorf("(-twin +copied):\n%s", diff)
	}
	copied.wantCopies(10)
}

// idlePod takes its volume's sources and its container's limits.
const idlePod = `
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  volumes: [{name: conf, projected: {sources: [%s]}}]
  containers:
  - name: web
    image: localhost:5000/user:test
    command: [sleep, inf]
    resources: {limits: {%s}}
    volumeMounts: [{name: conf, mountPath: /conf}]
`

// conf returns the first container's /conf as the host reaches it.
func (ns namespace) conf() string {
	ns.await("the app", func() bool { return len(ns.processes("sleep\x00inf")) == 1 })
	return fmt.Sprint("/proc/", ns.processes("sleep\x00inf")[0], "/root/conf")
}

// watchUpdate returns the inotify events of an update, for a watch on the directory and one on a file.
func watchUpdate(ns namespace) (events []string) {
	ns.store("ConfigMap", "conf", podtest.Object{"changed": "1", "removed": "1"})
	ns.apply(fmt.Sprintf(idlePod, "{configMap: {name: conf}}", ""))
	// Libraries such as fsnotify report a file that is moved in as one that is created.
	kinds := map[uint32]string{
		syscall.IN_CREATE: "created", syscall.IN_MOVED_TO: "created", syscall.IN_MOVED_FROM: "moved", syscall.IN_MODIFY: "written",
		syscall.IN_DELETE: "deleted", syscall.IN_DELETE_SELF: "the watched file is deleted",
	}
	var mask uint32
	for kind := range kinds {
		mask |= kind
	}
	fd, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
	harness.Check(ns, err)
	defer syscall.Close(fd)
	for _, path := range []string{ns.conf(), ns.conf() + "/changed"} {
		_, err := syscall.InotifyAddWatch(fd, path, mask)
		harness.Check(ns, err)
	}

	ns.store("ConfigMap", "conf", podtest.Object{"changed": "2", "added": "2"})
	ns.syncVolumes()
	buffer, version := make([]byte, 64<<10), regexp.MustCompile(`^\.\.2.*`)
	ns.await("the old version to go", func() bool {
		size, _ := syscall.Read(fd, buffer) // there may be no event yet
		for unread := bytes.NewBuffer(buffer[:max(size, 0)]); unread.Len() > 0; {
			var event struct{ Watch, Mask, Cookie, Len uint32 }
			harness.Check(ns, binary.Read(unread, binary.NativeEndian, &event))
			name := version.ReplaceAllString(strings.TrimRight(string(unread.Next(int(event.Len))), "\x00"), "VERSION")
			if kind := kinds[event.Mask&mask]; kind != "" {
				events = append(events, strings.TrimSpace(name+" "+kind))
			}
		}
		return slices.Contains(events, "VERSION deleted")
	})
	return events
}

func TestWatcherSeesAnUpdateAsInTheTwin(t *testing.T) {
	t.Parallel()
	want, copied := watchUpdate(newNamespace(t, viaNothing, auto)), newNamespace(t, viaServer, auto)
	harness.Contains(t, strings.Join(want, "\n"), "..data created", "added created", "the watched file is deleted")
	if diff := cmp.Diff(want, watchUpdate(copied)); diff != "" {
		t.Errorf("(-twin +copied):\n%s", diff)
	}
	copied.wantCopies(1)
}

// Each limit is the lowest at which the webhook copies that many objects.
func TestFullObjectsAreCopiedWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	for objects, limit := range map[int]string{1: "10Mi", 10: "28Mi"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			copyFullObjects(newNamespace(t, viaServer, auto), objects, limit)
		})
	}
}

// copyFullObjects is the worst case: all are in one volume, all change at once, and all mention a scheme, so the runner must read them.
func copyFullObjects(ns namespace, objects int, limit string) {
	var sources []string
	write := func(round int) (text string) {
		text = fmt.Sprint("# round ", round, "\n", strings.Repeat("plugin: \"wasm://a\\tb\"\n", 47_000))
		sources = nil
		for n := range objects {
			ns.store("ConfigMap", fmt.Sprint("conf", n), podtest.Object{fmt.Sprint(n, ".yaml"): text})
			sources = append(sources, fmt.Sprintf("{configMap: {name: conf%d}}", n))
		}
		return text
	}
	write(0)
	ns.apply(fmt.Sprintf(idlePod, strings.Join(sources, ", "), "memory: "+limit))
	ns.wantCopies(1)
	ns.awaitPod("start", func(pod *corev1.Pod) bool { return isReady(pod) || pod.Status.Phase == corev1.PodFailed })
	conf, memory := ns.conf(), ns.cgroup("memory")
	for round := 1; round <= 2; round++ {
		text := write(round)
		ns.await("the edit", func() bool {
			control, err := os.ReadFile(memory + "/memory.oom_control")
			if err != nil || !strings.Contains(string(control), "oom_kill 0\n") {
				ns.Fatalf("a process was killed in round %d: %v", round, err)
			}
			ns.syncVolumes()
			last, _ := os.ReadFile(fmt.Sprint(conf, "/", objects-1, ".yaml"))
			return string(last) == text
		})
	}
	if logs := ns.logs("app", "web"); logs != "" {
		ns.Errorf("the log has %s", logs)
	}
}

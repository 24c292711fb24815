//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// keyReader has no annotation. It logs each new text of its file.
const keyReader = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: reader}
spec:
  selector: {matchLabels: {app: reader}}
  template:
    metadata: {labels: {app: reader}}
    spec:
      volumes: [{name: keys, secret: {secretName: keys}}]
      containers:
      - name: web
        image: ` + busyboxImage + `
        command: [sh, -c, 'while :; do read -r now </keys/key; [ "$now" = "$last" ] || echo "$now"; last=$now; sleep 0.2; done']
        volumeMounts: [{name: keys, mountPath: /keys}]
`

func (ns namespace) setKey(value string) {
	ns.Helper()
	ns.apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"key": %q}}`, value))
}

// startReader returns the name of the Deployment's first Pod, once that exists.
func (ns namespace) startReader() (pod string) {
	ns.Helper()
	ns.apply(keyReader)
	ns.await("a Pod", func() bool { return len(ns.pods()) > 0 })
	return ns.pods()[0].Name
}

// wantRead waits for the Pod to have read these texts and no others, without a restart.
func (ns namespace) wantRead(pod string, texts ...string) {
	ns.Helper()
	var logs string
	ns.await("the Pod to read its file", func() bool {
		out, err := ns.try("", "logs", pod, "--container=web")
		logs = out
		return err == nil && strings.Count(logs, "\n") >= len(texts)
	})
	if want := strings.Join(texts, "\n") + "\n"; logs != want {
		ns.Errorf("in %s, the Pod read:\n%swant:\n%s", ns.name, logs, want)
	}
	if pods := ns.pods(); len(pods) != 1 || pods[0].Status.ContainerStatuses[0].RestartCount > 0 {
		ns.Errorf("want one Pod, which has not restarted:\n%s", ns.kubectl("get", "pods"))
	}
}

func TestFileIsDeliveredInAnyOrder(t *testing.T) {
	t.Parallel()
	t.Run("secret-first", func(t *testing.T) {
		ns := newNamespace(t, viaServer, auto)
		ns.setKey("sm://shop-prod/user")
		ns.wantRead(ns.startReader(), "alice")
	})
	t.Run("deployment-first", func(t *testing.T) {
		ns := newNamespace(t, viaServer, auto)
		pod := ns.startReader()
		ns.await("the kubelet to miss the Secret", func() bool { return strings.Contains(ns.kubectl("get", "events"), "FailedMount") })
		ns.setKey("sm://shop-prod/user")
		ns.wantRead(pod, "alice")
	})
}

func TestLaterReferenceArrivesAsAnEditDoes(t *testing.T) {
	t.Parallel()
	for via, value := range map[route]string{viaNothing: "alice", viaServer: "sm://shop-prod/user"} {
		ns := newNamespace(t, via, auto)
		ns.setKey("plain")
		pod := ns.startReader()
		ns.wantRead(pod, "plain")
		ns.setKey(value)
		ns.kubectl("annotate", "pod", pod, "sync=now") // or the kubelet would wait for its next round
		ns.wantRead(pod, "plain", "alice")
	}
}

//go:build e2e

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// These print rows of docs/performance.md. make bench runs each once.

const startRounds = 20

func mean(samples []time.Duration) (mean float64) {
	for _, sample := range samples {
		mean += sample.Seconds() / float64(len(samples))
	}
	return mean
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

// The app's first act is to send what it got, so the clock does not wait for the Pod's status.
func BenchmarkPodStart(b *testing.B) {
	listener, err := net.Listen("tcp", cluster.NodeIP()+":0")
	harness.Check(b, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	const manifest = `{metadata: {name: app, annotations: {%s}}, spec: {terminationGracePeriodSeconds: 0, volumes: [%s], initContainers: [%s], containers: [{name: web, image: %q,
  command: [sh, -c, 'echo "$DB" $(cat /conf/* 2>/dev/null) | nc %s %s; exec sleep inf'], env: [{name: DB, %s}], volumeMounts: [%s]}]}}`

	idle := fmt.Sprintf(`{name: idle, image: %q, command: ["true"]}`, busyboxImage)

	starter := func(via route, mounts bool, initContainer string) func(round int) time.Duration {
		ns, value, annotation, volume, mount, want := newNamespace(b, via, nil), "sm://shop-prod/user", "", "", "", "alice\n"
		source := "value: " + value
		if via == viaNothing {
			value, source = "alice", "valueFrom: {secretKeyRef: {name: db, key: DB}}"
		}
		if ns.kubectl("create", "secret", "generic", "db", "--from-literal=DB="+value); mounts {
			annotation, volume, mount, want = "keyferry/files: conf", "{name: conf, secret: {secretName: db}}", "{name: conf, mountPath: /conf}", "alice alice\n"
		}
		var pod corev1.Pod
		harness.Check(b, yaml.Unmarshal(fmt.Appendf(nil, manifest, annotation, volume, initContainer, busyboxImage, cluster.NodeIP(), port, source, mount), &pod))
		return func(round int) time.Duration {
			// The kubelet looks for ended containers once a second, and a deletion ends just after it has. The rounds cover that second evenly.
			time.Sleep(time.Second + time.Second*time.Duration(round)/startRounds)
			began := time.Now()
			_, err := kube.Client.CoreV1().Pods(ns.name).Create(b.Context(), &pod, metav1.CreateOptions{})
			harness.Check(b, err)
			conn, err := listener.Accept()
			took := time.Since(began)
			harness.Check(b, err)
			got, err := bufio.NewReader(conn).ReadString('\n')
			if err := errors.Join(err, conn.Close()); err != nil || got != want {
				b.Fatalf("the app sent %q: %v", got, err)
			}
			ns.kubectl("delete", "pod", "app")
			return took
		}
	}
	for name, mounts := range map[string]bool{"a variable": false, "a directory mount too": true} {
		starts := [...]func(int) time.Duration{
			starter(viaNothing, mounts, ""), starter(viaNothing, mounts, idle), starter(viaServer, mounts, ""), starter(viaImageVolume, mounts, ""),
		}
		var samples [len(starts)][]time.Duration
		for _, start := range starts {
			start(0) // the node pulls the images
		}
		for round := range startRounds {
			for i, start := range starts {
				samples[i] = append(samples[i], start(round))
			}
		}
		twin := mean(samples[0])
		for i, delivery := range []string{"no Keyferry, but an init container that does nothing", "installer", "image volume"} {
			ours := mean(samples[i+1])
			fmt.Printf("\n| Pod created to app running, with %s: %s | %.2f s | %.2f s | %+.2f s |", name, delivery, ours, twin, ours-twin)
		}
	}
	fmt.Println()
}

func BenchmarkProbe(b *testing.B) {
	timeProbes(newNamespace(b, viaServer, nil), "installer")
	timeProbes(newNamespace(b, viaImageVolume, nil), "image volume")
	fmt.Println()
}

func timeProbes(ns namespace, delivery string) {
	const runs = 1000
	ns.apply(fmt.Sprintf(
		`---
{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {containers: [{name: web, image: %q, command: [sleep, inf], env: [{name: DB, value: "sm://shop-prod/user"}]}]}}`, busyboxImage))
	ns.awaitReady(0)
	var samples [2][]time.Duration
	for range 7 {
		for i, prefix := range []string{"/keyferry/bin/keyferry-runner exec --reuse --", ""} {
			var before, after float64
			_, err := fmt.Sscan(ns.sh(fmt.Sprintf(`set -e; now() { cut -d" " -f1 /proc/uptime; }; now; for i in $(seq %d); do %s /bin/true; done; now`, runs, prefix)), &before, &after)
			harness.Check(ns, err)
			samples[i] = append(samples[i], time.Duration((after-before)*float64(time.Second)/runs))
		}
	}
	wrapped, bare := median(samples[0]).Seconds()*1000, median(samples[1]).Seconds()*1000
	fmt.Printf("\n| An exec probe, in a loop in the Pod: %s | %.2f ms | %.2f ms | %.1f× |", delivery, wrapped, bare, wrapped/bare)
}

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/test/internal/harness"
)

const oneCPU = "GOMAXPROCS=1"

func withMetrics() string { return "KEYFERRY_METRICS_PORT=" + harness.FreePort() }

// readReview returns a review that a 1.34 API server sent for a Deployment's Pod.
func readReview(name string) []byte {
	return must(os.ReadFile(filepath.Join(harness.Root(), "test/bench/testdata", name)))
}

// A client sends one review again and again on one connection, at little cost to itself.
type client struct {
	conn    net.Conn
	replies *bufio.Reader
	request []byte
}

func dial(port string, review []byte) (*client, error) {
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	const head = "POST /mutate?timeout=10s HTTP/1.1\r\nHost: webhook\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	return &client{conn, bufio.NewReader(conn), fmt.Appendf(nil, head, len(review), review)}, err
}

func (c *client) send() {
	must(c.conn.Write(c.request))
	res := must(http.ReadResponse(c.replies, nil)) //nolint:bodyclose // closed below
	defer res.Body.Close()
	if reply := must(io.ReadAll(res.Body)); !bytes.Contains(reply, []byte(`"patchType"`)) {
		panic(fmt.Sprintf("no patch in %.300s", reply))
	}
}

// cpuTime is what the kernel has charged to all of a process's threads.
func cpuTime(p *harness.Process) (total time.Duration) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Process.Pid))) {
		var nanoseconds int64
		must(fmt.Sscan(string(must(os.ReadFile(path))), &nanoseconds))
		total += time.Duration(nanoseconds)
	}
	return total
}

// admitted returns the Pod of a review, with a webhook's patch applied.
func admitted(port string, review []byte) (pod corev1.Pod) {
	var sent admissionv1.AdmissionReview
	check(json.Unmarshal(review, &sent))
	patch := must(harness.Post("http://127.0.0.1:"+port+"/mutate", review)).Patch
	check(json.Unmarshal(must(podtest.Apply(sent.Request.Object.Raw, patch)), &pod))
	return pod
}

func (b *bench) cpu() {
	const connections = 4
	for _, load := range []struct {
		file    string
		reviews int // on each connection, in each round
	}{{"typical.json", 300}, {"large.json", 40}} {
		review := readReview(load.file)
		var pods []corev1.Pod
		var measures []func() time.Duration
		for _, binary := range []string{b.server, b.peer} {
			port := harness.FreePort()
			p := must(harness.StartWebhook(b.dir, binary, port, oneCPU, withMetrics()))
			defer p.Kill()
			pods = append(pods, admitted(port, review))
			measures = append(measures, func() time.Duration {
				before := cpuTime(p)
				var wg sync.WaitGroup
				for range connections {
					wg.Go(func() {
						c := must(dial(port, review))
						defer c.conn.Close()
						for range load.reviews {
							c.send()
						}
					})
				}
				wg.Wait()
				return (cpuTime(p) - before) / time.Duration(connections*load.reviews)
			})
		}
		if diff := cmp.Diff(pods[0], pods[1]); diff != "" {
			panic("the peer does not do the same work (-Keyferry +peer):\n" + diff)
		}
		m := medians(9, measures...)
		fmt.Printf("| Server CPU per review, %s | %d µs | %d µs | %.1f× less |\n", load.file, m[0].Microseconds(), m[1].Microseconds(), ratio(m[1], m[0]))
	}
}

// pause sleeps for 50 µs. An idle Go program's time.Sleep takes at least a millisecond, which is a fifth of what start measures.
func pause() {
	syscall.Select(0, nil, nil, nil, &syscall.Timeval{Usec: 50}) //nolint:errcheck // a signal only shortens it
}

func (b *bench) start() {
	review := readReview("typical.json")
	untilReply := func(binary string) func() time.Duration {
		return func() time.Duration {
			port := harness.FreePort()
			p := must(harness.Start(b.dir, harness.WebhookCommand(binary, port, oneCPU, withMetrics())))
			defer p.Kill()
			c, err := dial(port, review)
			for ; err != nil && time.Since(p.Started) < 10*time.Second; c, err = dial(port, review) {
				pause()
			}
			check(err)
			defer c.conn.Close()
			c.send()
			return time.Since(p.Started)
		}
	}
	m := medians(201, untilReply(b.server), untilReply(b.function), untilReply(b.peer))
	for i, name := range []string{"server", "function"} {
		fmt.Printf("| Process start to first reply, %s | %s | %s | %.2f |\n", name, ms(m[i]), ms(m[2]), ratio(m[i], m[2]))
	}
}

package admission

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func quietHandler(reviewer reviewerFunc) *Handler {
	return newTestHandler(Config{Log: slog.New(slog.DiscardHandler), Reviewer: reviewer})
}

func padded(size int) string { return review + strings.Repeat(" ", size-len(review)) }

func TestBodyOfAnySizeArrivesWhole(t *testing.T) {
	for _, size := range []int{16<<10 - 1, 16 << 10, 16<<10 + 1, 128<<10 + 1, maxBodyBytes} {
		for _, declared := range []int{size, -1} {
			r := post("/", strings.Repeat(" ", size-len(review))+review)
			r.ContentLength = int64(declared)
			if w, _ := serve(answer(Decision{}), r); w.Code != http.StatusOK {
				t.Errorf("%d bytes, declared as %d: %d %s", size, declared, w.Code, w.Body)
			}
		}
	}
}

// The server here has no timeouts, like the function's.
func TestStalledRequestsDoNotStarveOrdinaryOnes(t *testing.T) {
	h := newTestHandler(Config{Reviewer: answer(Decision{}), Log: slog.New(slog.DiscardHandler)})
	server := httptest.NewServer(h)
	defer server.Close()

	var stalled []net.Conn
	for _, framing := range []string{
		"Content-Length: 7000000", "Content-Length: 100000", "Content-Length: 9000", "Transfer-Encoding: chunked",
	} {
		for range 150 {
			conn, err := net.Dial("tcp", server.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: a\r\n%s\r\n\r\n", framing)
			stalled = append(stalled, conn)
		}
	}
	res, err := http.Post(server.URL, "application/json", strings.NewReader(padded(9000)))
	if err != nil || res.StatusCode != http.StatusOK {
		t.Fatalf("an ordinary review: %v, %v", res, err)
	}
	res.Body.Close()

	outcomes := map[string]int{}
	for _, conn := range stalled {
		res, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		outcomes[fmt.Sprint(res.StatusCode, " ", res.Header.Get("Retry-After"))]++
		res.Body.Close()
	}
	if outcomes["429 1"] == 0 || outcomes["408 "] == 0 || len(outcomes) != 2 {
		t.Errorf("the stalled ones got %v; want 429 with Retry-After, or 408", outcomes)
	}
	server.Close()
	for _, class := range h.budget.classes {
		if !class.free.TryAcquire(class.capacity) {
			t.Errorf("the pool for bodies of %d bytes has not got its memory back", class.maxBody)
		}
	}
}

func TestReviewMayOutlastTheReadDeadline(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(quietHandler(func(ctx context.Context, _ *Request) (Decision, error) {
		time.Sleep(readGrace + 200*time.Millisecond)
		return Decision{Patch: []byte("[]")}, ctx.Err()
	}))
	defer server.Close()
	res, err := http.Post(server.URL, "application/json", strings.NewReader(review))
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if reply, _ := io.ReadAll(res.Body); !strings.Contains(string(reply), `"allowed":true,"patch":"W10="`) {
		t.Errorf("want the reviewer's patch; got HTTP %d: %s", res.StatusCode, reply)
	}
}

func TestHeavyReviewsTakeTurns(t *testing.T) {
	t.Parallel()
	inside, finish := make(chan struct{}), make(chan struct{})
	h := newTestHandler(Config{
		Log:   slog.New(slog.DiscardHandler),
		Weigh: func(body []byte) int64 { return int64(len(body)-UnweighedBytes-1) * heavyPool },
		Reviewer: reviewerFunc(func(_ context.Context, req *Request) (Decision, error) {
			if req.Route.Auto {
				close(inside)
				<-finish
			}
			return Decision{}, nil
		}),
	})
	status := func(path string, pools int) int {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, post(path, padded(UnweighedBytes+1+pools)))
		if strings.Contains(w.Body.String(), "[pod-too-large]") {
			return http.StatusForbidden
		}
		return w.Code
	}
	first := make(chan int)
	go func() { first <- status("/auto/mutate", 1) }()
	<-inside
	got := []int{status("/", 0), status("/", 1), status("/", 5)}
	close(finish)
	if got = append(got, <-first, status("/", 2)); fmt.Sprint(got) != "[200 429 403 200 200]" {
		t.Error(got)
	}
}

func TestOnlyAFewBytesAtATimeGoUnweighed(t *testing.T) {
	var h *Handler
	var weighed []int
	send := func(path string, size int) { h.ServeHTTP(httptest.NewRecorder(), post(path, padded(size))) }
	h = newTestHandler(Config{
		Log:   slog.New(slog.DiscardHandler),
		Weigh: func(body []byte) int64 { weighed = append(weighed, len(body)); return 1 },
		Reviewer: reviewerFunc(func(_ context.Context, req *Request) (Decision, error) {
			if req.Route.Auto { // these come while it is open
				send("/", 1000)
				send("/", 1001)
			}
			return Decision{}, nil
		}),
	})
	send("/auto/mutate", UnweighedBytes-1000)
	send("/", UnweighedBytes)
	if send("/", UnweighedBytes+1); !slices.Equal(weighed, []int{1001, UnweighedBytes + 1}) {
		t.Errorf("weighed bodies of %d bytes", weighed)
	}
}

// Reviews that wait for a hung registry fill a pool here, and would do so for their whole timeout.
func TestWaitingReviewsGiveUpTheirMemory(t *testing.T) {
	t.Parallel()
	var inside, done sync.WaitGroup
	h := quietHandler(func(ctx context.Context, req *Request) (Decision, error) {
		if req.Route.Auto {
			inside.Done()
			<-ctx.Done()
		}
		return Decision{}, nil
	})
	send := func(path string) {
		w := httptest.NewRecorder()
		if h.ServeHTTP(w, post(path+"?timeout=30s", padded(200<<10))); w.Code != http.StatusOK {
			t.Errorf("%s: %d %s", path, w.Code, w.Body)
		}
	}
	class := h.budget.classes[2]
	for range class.capacity / class.maxBody {
		inside.Add(1)
		done.Go(func() { send("/auto/mutate") })
	}
	inside.Wait()
	send("/mutate")
	done.Wait()
}

// The race detector makes sync.Pool drop items at random, which is most of what would be measured.
//go:build !race

package webhook

import (
	"bytes"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/internal/webhook/admission"
)

// allocation returns all that a review allocates, garbage included, and the reply.
func allocation(handler http.Handler, path string, review []byte) (int64, string) {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path, bytes.NewReader(review))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	handler.ServeHTTP(w, r)
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc), w.Body.String()
}

// The budget admits reviews by their weight, so allocation has to follow it. A patch is the exception: it
// can take a dozen times the weight, and package inject bounds that to a fixed amount.
func TestAllocationFollowsWeight(t *testing.T) {
	handler := offline(t, slog.New(slog.DiscardHandler))
	r := rand.New(rand.NewPCG(1, 1))
	for _, name := range slices.Sorted(maps.Keys(podtest.Hostile)) {
		for _, scale := range []float64{0.002 + r.Float64()/50, 0.05 + r.Float64()/20} {
			review := podtest.HostileReview(name, podtest.Scale(scale))
			weight, path := weigh(review), []string{"/mutate", "/auto/mutate", "/mutate", "/validate"}[r.IntN(4)]
			got, reply := allocation(handler, path, review)
			if most := min(16*weight, 4*weight+48<<20) + 1<<20; got > most || !strings.Contains(reply, `"allowed"`) {
				t.Errorf("%s, at scale %.3f and %s: a weight of %d kB allocates %d kB: %.200s",
					name, scale, path, weight>>10, got>>10, reply)
			}
		}
	}
}

func TestAllocationOfAnUnweighedBodyIsSmall(t *testing.T) {
	handler := offline(t, slog.New(slog.DiscardHandler))
	for path, reviewOf := range map[string]func(pod []byte) []byte{
		"/mutate": func(pod []byte) []byte { return podtest.Review(pod) },
		"/validate": func(pod []byte) []byte {
			object, ofKind := holding("Deployment", pod)
			old, _ := holding("Deployment", podtest.WithValue("a"))
			return podtest.Review(object, ofKind, updateOf(old))
		},
	} {
		for name, hostile := range podtest.Hostile {
			var review []byte
			for scale := podtest.Scale(0.1); review == nil || len(review) > admission.UnweighedBytes; {
				review = reviewOf([]byte(hostile(scale)))
				scale *= 0.99 * admission.UnweighedBytes / podtest.Scale(len(review))
			}
			got, reply := allocation(handler, path, review)
			if got > 20<<20 || !strings.Contains(reply, `"allowed"`) {
				t.Errorf("%s, at %s: %d bytes allocate %d kB: %.200s", name, path, len(review), got>>10, reply)
			}
		}
	}
}

func TestAllocationOfAHostilePodEndsInAClearDenial(t *testing.T) {
	handler := offline(t, slog.New(slog.DiscardHandler))
	for name, want := range map[string]string{
		"a long mount name in each fault":           "[secret-in-subpath]",
		"one command for many containers":           "several containers have that name",
		"a long architecture":                       "architecture that the Pod selects is over 63 characters [pod-too-large]",
		"entries that expand a long variable":       "more values than Keyferry reads",
		"fewer entries that expand a long variable": "$(VAR) adds over 4 MiB",
		"a helper for each entry":                   "wrapping would write over 3 MiB",
	} {
		got, reply := allocation(handler, "/mutate", podtest.HostileReview(name, 1))
		if got > 100<<20 || len(reply) > 1<<10 || !strings.Contains(reply, `"allowed":false`) || !strings.Contains(reply, want) {
			t.Errorf("%s: %d MiB, and %d bytes: %.500s", name, got>>20, len(reply), reply)
		}
	}
}

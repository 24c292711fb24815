// Package metrics records the webhook's work for Prometheus.
//
// Prometheus's own client would add 4 MB and a millisecond to every cold start, with metrics on or off.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/oci"
	"github.com/keyferry/keyferry/internal/version"
	"github.com/keyferry/keyferry/internal/webhook/admission"
)

// The results of a lookup.
const (
	found    = "found"
	stale    = "stale"
	unusable = "unusable"
	failed   = "failed"
)

var bucketSeconds = []float64{.0005, .001, .0025, .01, .05, .25, 1, 2.5, 5, 7.5, 10}

// A Recorder implements webhook.Recorder.
type Recorder struct {
	set       *metrics.Set
	reviews   map[review]*metrics.Counter
	durations map[string]*metrics.PrometheusHistogram // by route
}

type review struct {
	route   string
	outcome admission.Outcome
}

// New returns a recorder. The series that alerts read start at zero, since rate() misses the first event of one that does not.
func New() *Recorder {
	metrics.ExposeMetadata(true)
	r := &Recorder{metrics.NewSet(), map[review]*metrics.Counter{}, map[string]*metrics.PrometheusHistogram{}}
	r.set.NewGauge(fmt.Sprintf("keyferry_build_info{version=%q}", version.String()), nil).Set(1)
	for _, route := range []string{contract.SegmentMutate, contract.SegmentValidate} {
		name := fmt.Sprintf("keyferry_review_duration_seconds{route=%q}", route)
		r.durations[route] = r.set.NewPrometheusHistogramExt(name, bucketSeconds)
		for _, outcome := range []admission.Outcome{admission.Allowed, admission.Patched, admission.Denied, admission.Failed} {
			r.reviews[review{route, outcome}] = r.set.NewCounter(fmt.Sprintf("keyferry_reviews_total{outcome=%q,route=%q}", outcome, route))
		}
	}
	for _, result := range []string{found, stale, unusable, failed} {
		r.lookups(result)
	}
	r.refusals(http.StatusTooManyRequests)
	return r
}

func (r *Recorder) lookups(result string) *metrics.Counter {
	return r.set.GetOrCreateCounter(fmt.Sprintf("keyferry_lookups_total{result=%q}", result))
}

func (r *Recorder) refusals(status int) *metrics.Counter {
	return r.set.GetOrCreateCounter(fmt.Sprintf(`keyferry_refusals_total{status="%d"}`, status))
}

// Handler serves GET /metrics.
func (r *Recorder) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		r.set.WritePrometheus(w)
		metrics.WriteProcessMetrics(w)
	})
	return mux
}

// Reviewed counts an answered review.
func (r *Recorder) Reviewed(route string, outcome admission.Outcome, codes []diag.Code, took time.Duration) {
	r.reviews[review{route, outcome}].Inc()
	r.durations[route].Update(took.Seconds())
	for _, code := range codes {
		r.set.GetOrCreateCounter(fmt.Sprintf("keyferry_denials_total{code=%q}", code)).Inc()
	}
}

// Refused counts a request that got no review.
func (r *Recorder) Refused(status int) { r.refusals(status).Inc() }

// Watch returns images, with each lookup counted.
func (r *Recorder) Watch(images inject.Images) inject.Images { return watched{images, r} }

type watched struct {
	images inject.Images
	*Recorder
}

func (w watched) Lookup(ctx context.Context, q inject.Query) (inject.Image, error) {
	image, err := w.images.Lookup(ctx, q)
	result := found
	_, isUnusable := errors.AsType[oci.UnusableError](err)
	switch {
	case isUnusable:
		result = unusable
	case err != nil:
		result = failed
	case image.Stale != nil:
		result = stale
	}
	w.lookups(result).Inc()
	return image, err
}

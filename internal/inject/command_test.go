package inject

import (
	"context"
	"sync"
	"testing"

	"github.com/keyferry/keyferry/internal/pod"
)

// barrier answers no lookup until all have begun.
type barrier struct{ sync.WaitGroup }

func (b *barrier) Lookup(context.Context, string, string) (Image, error) {
	b.Done()
	b.Wait()
	return Image{Cmd: []string{"/app"}}, nil
}

func TestLookupsAreConcurrent(t *testing.T) {
	p, err := pod.Decode([]byte(`{"metadata": {"annotations": {"keyferry/wrap": "*"}}, "spec": {"containers": [{"name": "a"}, {"name": "b"}, {"name": "c"}]}}`))
	check(t, err)
	var images barrier
	images.Add(3)
	result, err := (&Injector{Images: &images}).Mutate(t.Context(), Request{Pod: p})
	if err != nil || len(result.Wrapped) != 3 {
		t.Errorf("%+v, %v", result, err)
	}
}

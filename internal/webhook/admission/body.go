package admission

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	// maxBodyBytes fits an UPDATE, which carries two objects of up to 3 MiB.
	maxBodyBytes = 8 << 20
	// smallBody fits most Pods.
	smallBody = 16 << 10

	// A body must arrive within readGrace, plus a second for each readRate bytes.
	// The function's framework has no timeouts of its own.
	readGrace = 2 * time.Second
	readRate  = 2 << 20
)

var (
	refuseTooLarge = &refusal{http.StatusRequestEntityTooLarge,
		fmt.Sprintf("the body is over %d MiB, more than any review", maxBodyBytes>>20)}
	refuseSlow  = &refusal{http.StatusRequestTimeout, "the body came too slowly"}
	refuseShort = &refusal{http.StatusBadRequest, "the body ended early"}
)

// A bufferPool reuses the buffers of ordinary reviews and replies, which would be a third of all that is allocated.
type bufferPool struct {
	pool    sync.Pool
	maxSize int
}

func (p *bufferPool) get() *bytes.Buffer {
	if buffer, ok := p.pool.Get().(*bytes.Buffer); ok {
		return buffer
	}
	return new(bytes.Buffer)
}

func (p *bufferPool) put(buffer *bytes.Buffer) {
	if buffer != nil && buffer.Cap() <= p.maxSize {
		buffer.Reset()
		p.pool.Put(buffer)
	}
}

// There are two, so that a small request never holds much more than its size class charges.
var smallBuffers, largeBuffers = &bufferPool{maxSize: 2 * smallBody}, &bufferPool{maxSize: 128 << 10}

func buffersFor(r *http.Request) *bufferPool {
	if r.ContentLength <= smallBody {
		return smallBuffers
	}
	return largeBuffers
}

// readBody reads the body in the smallest size class that fits it. A body of unknown length tries each in turn.
func (res *reservation) readBody(w http.ResponseWriter, r *http.Request) ([]byte, *refusal) {
	control := http.NewResponseController(w)
	res.buffers = buffersFor(r)
	res.body = res.buffers.get()
	body := res.body
	for _, class := range res.budget.classes {
		if r.ContentLength > class.maxBody {
			continue
		}
		if !res.take(r.Context(), class.pool, class.maxBody) {
			return nil, refuseBusy
		}
		timeout := readGrace + time.Duration(class.maxBody/readRate)*time.Second
		_ = control.SetReadDeadline(time.Now().Add(timeout)) // a test's recorder has none
		size := class.maxBody
		if r.ContentLength >= 0 {
			size = r.ContentLength
		}
		body.Grow(int(size) - body.Len() + 1 + bytes.MinRead) // so that reading never has to grow it

		_, err := io.CopyN(body, r.Body, class.maxBody+1-int64(body.Len()))
		switch {
		case errors.Is(err, io.EOF):
			_ = control.SetReadDeadline(time.Time{}) // or it would cancel the review itself
			return body.Bytes(), nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, refuseSlow
		case err != nil:
			return nil, refuseShort
		}
	}
	return nil, refuseTooLarge
}

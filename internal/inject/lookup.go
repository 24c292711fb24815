package inject

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/reference"
)

// maxConcurrentLookups is more images than most Pods have.
const maxConcurrentLookups = 16

// Images tells what an image runs.
type Images interface {
	// Lookup returns when ctx ends, if not before. A fault of the image itself is an oci.UnusableError.
	Lookup(ctx context.Context, q Query) (Image, error)
}

// A Query asks about one image.
type Query struct {
	Image        string
	Architecture string // empty for any
	// Current says that a cached answer has to be confirmed: the tag will be pinned, or the kubelet will ask the registry for it.
	Current bool
}

// An Image is a registry's answer.
type Image struct {
	contract.Entrypoint
	// Digest is that of the manifest or index that the name led to.
	Digest string
	// Stale, if not nil, says why this is an older answer.
	Stale error
}

// A lookup is the outcome of a Query. Its Entrypoint is escaped for the kubelet.
type lookup struct {
	Image
	err error
}

// lookupFor returns the lookup that runLookups will fill in for q.
func lookupFor(asked map[Query]*lookup, q Query) *lookup {
	if asked[q] == nil {
		asked[q] = new(lookup)
	}
	return asked[q]
}

func runLookups(ctx context.Context, images Images, asked map[Query]*lookup) {
	var group errgroup.Group
	group.SetLimit(maxConcurrentLookups)
	for q, l := range asked {
		group.Go(func() error {
			l.Image, l.err = images.Lookup(ctx, q)
			l.Entrypoint = contract.Entrypoint{Entrypoint: escapeImageText(l.Entrypoint.Entrypoint), Cmd: escapeImageText(l.Cmd)}
			return nil // one failure must not hide another
		})
	}
	_ = group.Wait()
}

// escapeImageText keeps the kubelet from expanding an image's ENTRYPOINT or CMD, as it would not have.
// A $(REFERENCE) there stays as it is, and is resolved like one in the image's ENV.
func escapeImageText(argv []string) (escaped []string) {
	for _, arg := range argv {
		var b strings.Builder
		from := 0
		for _, m := range reference.Find(arg) {
			if m.Err == nil && !strings.Contains(arg[m.Start:m.End], "$$") || m.Escape {
				b.WriteString(contract.Escape(arg[from:m.Start]) + arg[m.Start:m.End])
				from = m.End
			}
		}
		escaped = append(escaped, b.String()+contract.Escape(arg[from:]))
	}
	return escaped
}

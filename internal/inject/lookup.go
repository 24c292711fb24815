package inject

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
)

// maxConcurrentLookups is more images than most Pods have.
const maxConcurrentLookups = 16

// Images tells what an image runs.
type Images interface {
	// Lookup returns when ctx ends, if not before.
	Lookup(ctx context.Context, q Query) (Image, error)
}

// A Query asks about one image.
type Query struct {
	Image        string
	Architecture string // empty for any
	// Current says that a cached answer has to be checked: the tag will be pinned, or the kubelet will ask the registry for it.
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

// An UnusableError is a fault of the image itself, which a lookup from the Pod would find too.
type UnusableError struct{ Reason string }

func (e UnusableError) Error() string { return e.Reason }

// ErrNotLinux is the error for an image that the runner cannot run in.
var ErrNotLinux error = UnusableError{"it is not a Linux image"}

// A lookup is the outcome of a Query. Its Entrypoint is escaped for the kubelet.
type lookup struct {
	Image
	err error
}

// lookUp asks, concurrently, about the images of the wanted containers, and decides on those again.
func (a *Analysis) lookUp(ctx context.Context, images Images, wanted func(*Container) bool) {
	if !slices.ContainsFunc(a.Containers, wanted) {
		return
	}
	asked := map[Query]*lookup{}
	architecture := a.request.Pod.Architecture()
	for _, c := range a.Containers {
		if wanted(c) {
			// A pin lasts as long as the Pod, so a tag that was pushed a moment ago must not be missed.
			current := c.ImagePullPolicy == corev1.PullAlways || a.request.pins(c.Container)
			c.lookup = lookupFor(asked, Query{Image: c.Image, Architecture: architecture, Current: current})
		}
	}
	runLookups(ctx, images, asked)
	a.useLookups()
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

// pins reports whether the digest that a lookup reads for the container is written into its image.
func (req *Request) pins(c *pod.Container) bool {
	isExempt := req.Pod.Annotations()[contract.PinAnnotation] == contract.PinOff
	switch {
	case isExempt, hasDigest(c.Image), c.ImagePullPolicy == corev1.PullNever: // a node's own image may lack the registry's digest
		return false
	case req.Options.pinImages != nil:
		return *req.Options.pinImages
	}
	// An operator may compare a Pod's images with those that it asked for, and replace the Pod for ever.
	return !req.OfOperator && !req.Pod.Metadata.HasOperator()
}

func hasDigest(image string) bool { return strings.Contains(image, "@") }

// WithFailedLookups returns the analysis that follows if some lookups fail. failure returns nil for a container whose lookup stays open.
func (a *Analysis) WithFailedLookups(failure func(*Container) error) *Analysis {
	next := decide(a.request)
	for _, c := range next.Containers {
		if !c.needsLookup {
			continue
		}
		if err := failure(c); err != nil {
			c.lookup = &lookup{err: err}
		}
	}
	next.useLookups()
	next.Diagnostics = next.check(mutating)
	return next
}

// useLookups gives each container its image's command, or what takes its place if the lookup failed.
func (a *Analysis) useLookups() {
	for _, c := range a.Containers {
		if c.lookup == nil {
			continue
		}
		c.needsLookup = false
		if c.lookup.err != nil {
			if !a.keepEarlierCommand(c) {
				a.settings.decideWithoutEntrypoint(c)
			}
			continue
		}
		// CMD goes to args, so that a later webhook that sets them still replaces it.
		c.setCommand(c.lookup.With(c.Args))
		if a.request.pins(c.Container) {
			c.Image += "@" + c.lookup.Digest
		}
	}
	a.enforceLimits()
}

func (s *settings) decideWithoutEntrypoint(c *Container) {
	if c.Reason == Precaution {
		c.leave()
		return
	}
	if errors.Is(c.lookup.err, ErrNotLinux) {
		c.decided(Refuse, WindowsPod)
		return
	}
	_, isUnusable := errors.AsType[UnusableError](c.lookup.err)
	c.fromImage = s.podLookup && !isUnusable
}

// checkCommand reports a lookup that did not give the runner a command to start, or gave one that may be wrong.
func checkCommand(_ *pod.Pod, c *Container) diag.List {
	var d diag.Diagnostic
	switch {
	case c.lookup == nil:
		return nil
	case c.fromImage:
		d = diag.Warningf(diag.EntrypointDeferred,
			"the Pod will read its image's entrypoint as it starts, because the webhook cannot: %v", c.lookup.err)
	case c.lookup.err != nil:
		d = diag.Errorf(diag.EntrypointUnknown,
			"it has no command, and the entrypoint of image %.600q cannot be read: %v", c.Image, c.lookup.err).
			WithFix(`set its command, or annotate the Pod with %s%.63s: '["/the/entrypoint", "argument"]'`,
				contract.CommandAnnotationPrefix, c.Name)
	case len(c.Command)+len(c.Args) == 0:
		d = diag.Errorf(diag.EntrypointUnknown, "it has no command, and image %q has no ENTRYPOINT or CMD", c.inPod.Image).
			WithFix("set its command")
	case c.lookup.Stale != nil:
		d = diag.Warningf(diag.EntrypointStale, "%v", c.lookup.Stale)
	default:
		return nil
	}
	return diag.List{d.At(c.Location())}
}

// checkPullPolicy warns that an image which is never pulled may differ from the registry's. One that is named by its digest cannot.
func checkPullPolicy(_ *pod.Pod, c *Container) diag.List {
	usesRegistry := c.lookup != nil || c.needsLookup
	if c.ImagePullPolicy != corev1.PullNever || !usesRegistry || hasDigest(c.Image) {
		return nil
	}
	return diag.List{diag.Warningf(diag.EntrypointUnverified,
		"its imagePullPolicy is Never, but its entrypoint comes from the registry, whose image may differ from the node's").
		WithFix("set its command").At(c.Location())}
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

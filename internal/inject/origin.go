package inject

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// An origin says which image a container's command was read from. The Pod keeps it, since a command that a lookup wrote
// looks like the author's, and the image may be changed later. The zero value is for a command that is the author's.
type origin struct {
	image   string
	command string // the fingerprint of ENTRYPOINT, or readInPod
	args    string // the fingerprint of CMD; empty if the container has args of its own
}

const (
	// readInPod stands for an entrypoint that only the installer knows.
	readInPod = "installer"
	// maxOriginBytes is more than two fingerprints and the longest name of an image.
	maxOriginBytes = 1 << 10
)

// originOf reads the annotation that String wrote.
func originOf(p *pod.Pod, container string) (o origin, found bool) {
	text := p.Annotations()[contract.EntrypointAnnotationPrefix+container]
	if len(text) > maxOriginBytes {
		return origin{}, false
	}
	fingerprints, image, found := strings.Cut(text, " ")
	if !found {
		return origin{}, false
	}
	command, args, _ := strings.Cut(fingerprints, ".")
	return origin{image: image, command: command, args: args}, true
}

// String returns "COMMAND[.ARGS] IMAGE". The registration's CEL reads that too.
func (o origin) String() string {
	switch {
	case o == origin{}:
		return ""
	case o.args == "":
		return o.command + " " + o.image
	}
	return o.command + "." + o.args + " " + o.image
}

func newOrigin(image string, e contract.Entrypoint, usesCmd bool) origin {
	command, args := e.With(nil)
	o := origin{image: image, command: fingerprint(command)}
	if usesCmd {
		o.args = fingerprint(args)
	}
	return o
}

func fingerprint(argv []string) string {
	var text []byte
	for _, arg := range argv {
		text = append(append(text, arg...), 0)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// withImage returns the origin for another image that has the same entrypoint.
func (o origin) withImage(image string) origin {
	o.image = image
	return o
}

// hasDigestOf reports whether image is certainly the origin's, under whatever name.
func (o origin) hasDigestOf(image string) bool {
	_, ours, _ := strings.Cut(o.image, "@")
	_, theirs, _ := strings.Cut(image, "@")
	return ours != "" && ours == theirs
}

// mayBe reports whether image is the origin's as far as names tell. Other webhooks pin images, or move them to a mirror,
// with or without the digest. But if only our pin was removed, someone wants the tag's current image.
func (o origin) mayBe(image string) bool {
	if hasDigest(o.image) && hasDigest(image) {
		return o.hasDigestOf(image)
	}
	return strings.HasSuffix("/"+pathAndTag(image), "/"+pathAndTag(o.image)) && !wrap.IsPinOf(o.image, image)
}

// pathAndTag returns an image's name without its registry, its digest and the default tag.
func pathAndTag(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if host, rest, found := strings.Cut(image, "/"); found && strings.ContainsAny(host, ".:") {
		image = rest
	}
	return strings.TrimSuffix(image, ":latest")
}

// storedOrigin returns a container's recorded origin, without the command or the args if someone has rewritten them since.
// A copied Pod may have the annotation and a command of its own.
func storedOrigin(p *pod.Pod, c *pod.Container) (o origin, found bool) {
	o, found = originOf(p, c.Name)
	switch {
	case !found || !wrap.IsWrapped(c):
		return origin{}, false
	case !wrap.CanUndo(c):
		return o, true
	}
	flags, command, _ := contract.CutPrefix(c.Command)
	if flags.FromImage {
		return origin{image: o.image, command: readInPod}, true
	}
	if fingerprint(command) != o.command {
		return origin{}, false
	}
	if fingerprint(c.Args) != o.args {
		o.args = ""
	}
	return o, true
}

func pinnedIn(p *pod.Pod) nameSet {
	names, _ := parseNames(p.Annotations()[contract.PinnedAnnotation])
	return names
}

func recordPins(draft *pod.Draft, pinned nameSet) {
	draft.Annotate(contract.PinnedAnnotation, strings.Join(pinned.sorted(), ","))
}

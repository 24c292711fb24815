package resolve

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
)

// Digests identify the parts of a runner's output that have the form of a reference. There are nearly always none.
//
// A runner may be started by another: a later webhook has wrapped our wrapper, or the image's entrypoint is a runner too.
// The second must not read the first one's secrets as references, even if a script has copied them to other variables.
type Digests map[string]bool

// ParseDigests undoes [Digests.String].
func ParseDigests(list string) Digests {
	digests := Digests{}
	for digest := range strings.FieldsSeq(list) {
		digests[digest] = true
	}
	return digests
}

func (d Digests) String() string { return strings.Join(slices.Sorted(maps.Keys(d)), " ") }

// Match reports whether text has the form of a reference in a part that is among the digests.
func (d Digests) Match(text string) bool {
	return len(d) > 0 && slices.ContainsFunc(digestsOf(text), func(digest string) bool { return d[digest] })
}

func (d Digests) matchVariable(name, text string) bool {
	return len(d) > 0 && (d[digestOfVariable(name)] || d.Match(text))
}

// Digests returns what a later runner must take for data. It leaves out outsiders' text, which that runner knows by its place.
// An outsider who quoted one of the author's references could otherwise keep it from being resolved.
// For the same reason, a named variable that has such text in it is listed by its name.
func (out Output) Digests() Digests {
	texts := slices.Clone(out.secrets)
	for _, arg := range out.Argv {
		if reference.HasInline(arg) && out.data.Trusted == nil { // a bare one is the author's own, perhaps for a second runner
			texts = append(texts, arg)
		}
	}
	digests := Digests{}
	for name, text := range NewEnv(out.Env).All() {
		if out.data.Variables[name] {
			continue
		}
		if out.data.Variables == nil || !out.variables[name].hasData() {
			texts = append(texts, text)
		} else if digestsOf(text) != nil {
			digests[digestOfVariable(name)] = true
		}
	}
	for _, text := range texts {
		for _, digest := range digestsOf(text) {
			digests[digest] = true
		}
	}
	return digests
}

// digestsOf returns the digest of each part of text that Discover would take for a reference.
func digestsOf(text string) (digests []string) {
	if reference.Is(text) || reference.IsFile(text) {
		digests = append(digests, digestOf(text))
	}
	for _, m := range reference.Find(text) {
		digests = append(digests, digestOf(text[m.Start:m.End]))
	}
	return digests
}

// digestOfVariable cannot be that of a reference, since none starts with an =.
func digestOfVariable(name string) string { return digestOf("=" + name) }

func digestOf(text string) string {
	sum := sha256.Sum256([]byte(strings.TrimSpace(text)))
	return hex.EncodeToString(sum[:8])
}

package inject

import (
	"slices"
	"strings"
	"unicode"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
)

// A pipeline passes outsiders' text, such as a commit message, to its Pods. That text must never name a secret.
// So keyferry/env says which variables may hold references, and all the Pod's other text is data.

// parseNamed reads keyferry/env. It returns nil if all of the Pod's text may hold references.
func (r *reader) parseNamed(list string) pod.Named {
	named := pod.Named{}
	if len(list) > maxAnnotationBytes {
		return named // readAnnotations reports it
	}
	for item := range strings.SplitSeq(list, ",") {
		name := strings.TrimSpace(item)
		if strings.Contains(name, "=") || hasSpace(name) {
			r.invalid(contract.EnvAnnotation, "it is not a list of variable names", `write it like "DB_PASSWORD,TOKEN", or "" for none`)
			return pod.Named{}
		}
		if name != "" {
			named[name] = true
		}
	}
	if named[contract.All] {
		return nil
	}
	present := nameSet{}
	for c := range r.pod.AllContainers() {
		for _, v := range c.Env {
			present[v.Name] = true
		}
	}
	for _, name := range nameSet(named).sorted() {
		if !present[name] {
			r.report(diag.Warningf(diag.AnnotationUnused,
				"annotation %s names variable %.253q, which no env entry of this Pod has", contract.EnvAnnotation, name))
		}
	}
	return named
}

func hasSpace(text string) bool { return strings.ContainsFunc(text, unicode.IsSpace) }

// HasWellFormedReference reports whether the container would get a secret if none of its own text were data.
func HasWellFormedReference(c *pod.Container) bool {
	texts := slices.Concat(c.Command, c.Args)
	for _, h := range c.Handlers() {
		texts = append(texts, h.Texts()...)
	}
	return len(ReferenceVariables(c)) > 0 || slices.ContainsFunc(texts, hasWellFormedInline)
}

// ReferenceVariables lists the container's variables that have a well-formed reference, as their whole value or inside it.
func ReferenceVariables(c *pod.Container) (names []string) {
	env := c.Environment(nil)
	for v := range env.Live() {
		// A berglas object's name and an option's value may have spaces, so a sentence can parse as a reference.
		isWhole := v.IsReference && v.Malformed == nil && !hasSpace(strings.TrimSpace(v.Text))
		if isWhole || v.HasInline && hasWellFormedInline(v.Value) {
			names = append(names, v.Name)
		}
	}
	return names
}

func hasWellFormedInline(template string) bool {
	return slices.ContainsFunc(pod.Inline(template), func(m reference.Match) bool { return m.Err == nil && !m.Escape })
}

package inject

import (
	"slices"

	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
)

// EmbeddedAdvice is the way out for a reference that is not a variable's whole value.
const EmbeddedAdvice = "give it a variable of its own earlier in env, such as DB, and write $(DB) here"

// warnOfEmbedded is only a warning, because the app may read such references itself.
func (r *Result) warnOfEmbedded(c *pod.Container, env *environment) {
	for i := range env.vars {
		if v := &env.vars[i]; v.live && !v.isReference && reference.IsEmbedded(v.Value) {
			r.warn("container %.63q, variable %q: a reference inside a longer value is not resolved; %s", c.Name, v.Name, EmbeddedAdvice)
		}
	}
	if slices.ContainsFunc(c.Command, reference.IsEmbedded) || slices.ContainsFunc(c.Args, reference.IsEmbedded) {
		r.warn("container %.63q: a reference in command or args is not resolved; %s", c.Name, EmbeddedAdvice)
	}
}

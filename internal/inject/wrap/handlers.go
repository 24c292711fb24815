package wrap

import (
	"iter"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
)

// wrapHandler gives an exec probe or hook the app's values. On its own it would get the Pod spec's, references included.
func (c *Target) wrapHandler(kind pod.HandlerKind, command []string) []string {
	flags, app, _ := contract.CutPrefix(command)
	if flags.Reuse {
		command = app
	} else {
		// SIGTERM comes only after preStop, so preStop must not wait for a runner that is still waiting for its secrets.
		flags = contract.Exec{Reuse: true, Liveness: kind == pod.LivenessProbe, NoWait: kind == pod.PreStop}
	}
	if kind.IsProbe() {
		command = c.withoutReferences(command)
	}
	if len(command) == 0 || contract.IndexRunner(command) >= 0 {
		return command
	}
	return append(flags.Prefix(), command...)
}

func unwrapHandler(command []string) []string {
	if flags, app, _ := contract.CutPrefix(command); flags.Reuse {
		return app
	}
	return command
}

// withoutReferences removes $(DB) from a probe, where DB is a reference. The kubelet expands probes from
// literal values only: it would put the reference's text there, while with a secretKeyRef it puts nothing.
func (c *Target) withoutReferences(command []string) []string {
	if !slices.ContainsFunc(command, hasUse) {
		return command
	}
	blanked := make([]string, len(command))
	for i, arg := range command {
		var b strings.Builder
		for token := range contract.Tokens(arg) {
			if v := c.Vars.Used(token); v == nil || !c.IsEmptyInProbes(v) {
				b.WriteString(token.Raw)
			}
		}
		blanked[i] = b.String()
	}
	return blanked
}

// IsEmptyInProbes reports whether wrapping removes the variable's uses from probes.
// A use of one that has a $(REFERENCE) is denied instead, unless an outsider may have written that use.
func (c *Target) IsEmptyInProbes(v *pod.Variable) bool {
	return v.IsReference || v.HasInline && c.HasData()
}

// InlineInHandlers returns each probe or hook that would get the text of a $(REFERENCE).
func (c *Target) InlineInHandlers() (places []diag.Location) {
	for kind, h := range c.Handlers() {
		if c.hasInline(kind, h) {
			places = append(places, diag.Location{Container: c.Name, Part: kind.Name()})
		}
	}
	return places
}

// StraysInHandlers yields the first bare reference of each probe or hook, which would get its text.
func (c *Target) StraysInHandlers() iter.Seq2[diag.Location, reference.StrayError] {
	return func(yield func(diag.Location, reference.StrayError) bool) {
		for kind, h := range c.Handlers() {
			texts := h.Texts()
			var strays []reference.StrayError
			for _, text := range texts[:reference.BeforeBerglas(texts)] {
				strays = append(strays, reference.Strays(text)...)
			}
			if strays != nil && !c.HasData() && !yield(diag.Location{Container: c.Name, Part: kind.Name()}, strays[0]) {
				return
			}
		}
	}
}

func (c *Target) hasInline(kind pod.HandlerKind, h *pod.Handler) bool {
	if c.HasData() {
		return false
	}
	if !kind.IsProbe() || len(h.Exec.Command) == 0 { // the kubelet does not expand these
		return slices.ContainsFunc(h.Texts(), func(text string) bool {
			return slices.ContainsFunc(reference.Find(text), func(m reference.Match) bool { return !m.Escape })
		})
	}
	return slices.ContainsFunc(h.Exec.Command, func(arg string) bool {
		usesInline := slices.ContainsFunc(c.Vars.UsedIn(arg), func(v *pod.Variable) bool { return v.HasInline })
		return usesInline || pod.Inline(arg) != nil
	})
}

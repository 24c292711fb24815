package wrap

import (
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/pod"
)

// A gate is the hook or the probe that returns once the app has started. Package inject chooses which.

// IsGateOnly reports whether a handler is a gate that we have added, and so runs nothing of the author's.
func IsGateOnly(h *pod.Handler) bool {
	flags, command, _ := contract.CutPrefix(h.Command())
	return flags.Gate && len(command) == 0
}

// SetGate makes one handler of a wrapped container its gate, or with an empty kind none.
// The container must have no handler of that kind, or one that runs a command.
func SetGate(edit *pod.ContainerDraft, gate pod.HandlerKind) {
	edit.EditHandlers(func(kind pod.HandlerKind, command []string) []string {
		flags, own, _ := contract.CutPrefix(command)
		switch {
		case !flags.Reuse || flags.Gate == (kind == gate):
			return command
		case len(own) == 0:
			return nil
		}
		flags.Gate = kind == gate
		return append(flags.Prefix(), own...)
	})
	if gate != "" && len(edit.Handler(gate)) == 0 {
		edit.SetHandler(gate, contract.Exec{Reuse: true, Gate: true}.Prefix())
	}
}

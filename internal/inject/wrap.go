package inject

import (
	"cmp"
	"slices"

	"github.com/keyferry/keyferry/internal/plan"
	"github.com/keyferry/keyferry/internal/pod"
)

// IsWrapped reports whether the container has our volume and starts the runner from it.
func IsWrapped(c *pod.Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, isBinMount) &&
		(plan.IndexRunner(c.Command) >= 0 || plan.IndexRunner(c.Args) >= 0)
}

// wrap puts the runner before the container's command.
func (m *mutation) wrap(t *target) {
	m.checkReferences(t)
	if len(t.Command) == 0 && !t.wasWrapped {
		m.fault(t.Name, "", "it has a reference but no command; set command to the image's ENTRYPOINT")
	}
	m.mount(t)

	flags := plan.Exec{Container: t.Name}
	if m.Namespace != "" {
		flags.Account = m.Namespace + "/" + cmp.Or(m.Pod.Spec.ServiceAccountName, "default")
	}
	if t.TerminationMessagePath != plan.DefaultTerminationLog {
		flags.TerminationLog = plan.Escape(t.TerminationMessagePath)
	}
	if t.env.mayExpandFields() {
		flags.Declared = t.env.names()
	}
	t.Command = append(flags.Prefix(), t.Command...)
	m.Wrapped = append(m.Wrapped, t.Name)
}

// unwrap undoes wrap, so that wrapping again takes in what other webhooks have
// added since. It changes nothing and reports false if the command is not as we
// would write it: someone has wrapped our wrapper, or it is a later release's.
func unwrap(c *pod.Container) bool {
	_, command, ok := plan.CutPrefix(c.Command)
	if ok {
		c.Command = command
	}
	return ok
}

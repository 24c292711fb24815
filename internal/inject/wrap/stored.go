package wrap

import (
	"maps"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/pod"
)

// IsWrapped reports whether the container has our volume and starts the runner from it, perhaps inside a shell's command.
func IsWrapped(c *pod.Container) bool {
	if !slices.ContainsFunc(c.VolumeMounts, IsBinMount) {
		return false
	}
	if contract.IndexRunner(c.Command) >= 0 || contract.IndexRunner(c.Args) >= 0 {
		return true
	}
	return mentions(c, contract.Runner) && mentions(c, containerFlag(c))
}

// StartsRunner reports whether the container is set up to start the runner, even if it has lost the volume that holds it.
func StartsRunner(c *pod.Container) bool { return hasRunMount(c) && mentions(c, contract.Runner) }

// Flags returns the flags that a stored container gives the runner, also where a later webhook has put our command inside sh -c.
// It leaves out those of a later release. For a container that does not start the runner, it returns the zero value.
func Flags(c *pod.Container) contract.Exec {
	var known []string
	for _, word := range runnerArgs(c) {
		if word == "--" {
			break
		}
		if _, _, err := contract.ParseExec([]string{word, "--"}); err == nil {
			known = append(known, word)
		}
	}
	flags, _, _ := contract.ParseExec(append(known, "--"))
	return flags
}

// unquote removes a shell's quoting.
var unquote = strings.NewReplacer(`'`, "", `"`, "", `\`, "")

// runnerArgs returns the container's arguments from the runner's first flag on.
func runnerArgs(c *pod.Container) []string {
	argv := slices.Concat(c.Command, c.Args)
	if i := contract.IndexRunner(argv); i >= 0 {
		return argv[i+2:]
	}
	words := strings.Fields(unquote.Replace(strings.Join(argv, " ")))
	if i := slices.Index(words, containerFlag(c)); i >= 0 && mentions(c, contract.Runner) {
		return words[i:]
	}
	return nil
}

// containerFlag returns the first flag that the webhook writes.
func containerFlag(c *pod.Container) string { return "--container=" + c.Name }

// mentions reports whether the container's command or args have the text anywhere.
func mentions(c *pod.Container, text string) bool {
	has := func(arg string) bool { return strings.Contains(arg, text) }
	return slices.ContainsFunc(c.Command, has) || slices.ContainsFunc(c.Args, has)
}

// CanUndo reports false if another webhook has wrapped our wrapper, or if the flags are a later release's.
func CanUndo(c *pod.Container) bool {
	_, _, ok := contract.CutPrefix(c.Command)
	return ok
}

// Undo returns the container as its author wrote it, plus the runner's two mounts and what other webhooks
// have added since. Wrapping that again picks up their references, and otherwise changes nothing.
func Undo(wrapped *pod.Container) *pod.Container {
	c := new(*wrapped)
	_, c.Command, _ = contract.CutPrefix(c.Command)
	c.Env = slices.DeleteFunc(slices.Clone(c.Env), func(v pod.EnvVar) bool { return contract.IsHelper(v.Name) })
	c.VolumeMounts = withoutCopies(c)
	c.CloneHandlers()
	for _, h := range c.Handlers() {
		h.Exec.Command = unwrapHandler(h.Exec.Command)
	}
	return c
}

// IsServedBy reports whether a stored wrapping still delivers all of the container's references, and reads none in its data.
// The runner finds a variable that was added since by itself, but not a new $(VAR), probe, hook or copy.
func (c *Target) IsServedBy(wrapped *pod.Container) bool {
	for kind, h := range wrapped.Handlers() {
		if !IsGateOnly(h) && !slices.Equal(c.wrapHandler(kind, h.Exec.Command), h.Exec.Command) {
			return false
		}
	}
	has := map[contract.Entry]bool{}
	for _, v := range wrapped.Env {
		has[contract.Entry{Name: v.Name, Value: v.Value}.Unnumbered()] = true
	}
	lacksHelper := slices.ContainsFunc(c.helpers(), func(h helper) bool { return !has[h.Unnumbered()] })

	had, wanted := Flags(wrapped), c.Complete(contract.Exec{})
	sameData := slices.Equal(had.Only, wanted.Only) && slices.Equal(had.Declared, wanted.Declared) &&
		maps.Equal(had.Trusted, wanted.Trusted)
	return !lacksHelper && c.InlineInHandlers() == nil && len(had.Copies) == len(wanted.Copies) &&
		c.HasData() == (had.Only != nil) && (sameData || !c.HasData())
}

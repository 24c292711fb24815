package runner

import (
	"path"
	"slices"
)

// failCommand is the runner's subcommand that only exits with exitCannotResolve.
const failCommand = "fail"

// failingStep returns Tekton's or Argo's launcher with a command that fails in place of the step's own, or nil if argv is neither.
// A launcher writes a marker when its step ends, and the Pod's other containers wait for that. So it has to run even if the step cannot.
func failingStep(argv []string, runner string) []string {
	end := slices.Index(argv, "--")
	switch {
	case end < 1:
		return nil
	case path.Base(argv[0]) == "entrypoint" && slices.Contains(argv[:end], "-post_file"):
		return slices.Concat(argv[:end], []string{"-entrypoint", runner, "--", failCommand}) // the last -entrypoint wins
	case path.Base(argv[0]) == "argoexec" && argv[1] == "emissary":
		return slices.Concat(argv[:end+1], []string{runner, failCommand})
	}
	return nil
}

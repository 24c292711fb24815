package install

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
)

// BesideSelf returns the path of a file in the running program's directory.
func BesideSelf(name string) string {
	self, _ := os.Executable() // without it, opening the file fails
	return filepath.Join(filepath.Dir(self), name)
}

// becomeLookup replaces the installer with the program that reads entrypoints. It returns only if it fails.
func becomeLookup(dir string, lookups, environ []string) error {
	program := BesideSelf(contract.LookupName)
	err := syscall.Exec(program, append([]string{program, dir}, lookups...), environ) //nolint:gosec // our own program
	return diag.Errorf(diag.EntrypointUnknown, "the Pod has to read an image's entrypoint, and cannot run %s: %v", program, err).
		WithFix("add that program to the webhook's KEYFERRY_RUNNER_IMAGE, or set the container's command")
}

// WithEntrypoint returns the argv that the container runtime would make from the image and args, and how many items precede args.
func WithEntrypoint(container string, args []string) (argv []string, added int, err error) {
	var e contract.Entrypoint
	data, err := os.ReadFile(BesideSelf(contract.EntrypointFile(container)))
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	if err != nil {
		return nil, 0, diag.Errorf(diag.EntrypointUnknown, "%s did not leave the image's entrypoint: %v", contract.InstallerName, err).
			WithFix("set the container's command")
	}
	command, rest := e.With(args)
	argv = slices.Concat(command, rest)
	if len(argv) == 0 {
		return nil, 0, diag.Errorf(diag.EntrypointUnknown, "it has no command, and its image has no ENTRYPOINT or CMD").
			WithFix("set its command")
	}
	return argv, len(command), nil
}

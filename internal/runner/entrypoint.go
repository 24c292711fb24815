package runner

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
)

// besideSelf returns the path of a file in the running program's directory.
func besideSelf(name string) string {
	self, _ := os.Executable() // without it, opening the file fails
	return filepath.Join(filepath.Dir(self), name)
}

// withEntrypoint returns the argv that the container runtime would make from the image and args, and how many items precede args.
func withEntrypoint(container string, args []string) (argv []string, added int, err error) {
	var e contract.Entrypoint
	data, err := os.ReadFile(besideSelf(contract.EntrypointFile(container)))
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

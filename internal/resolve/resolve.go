// Package resolve finds the references that a process is given, and puts secrets in their place.
//
// [Discover] reads the environment, the arguments and the mounted files, and returns a [Plan]. The caller
// reads the secrets that the plan requests, and [Plan.Render] works out what the app gets. Secrets come in
// only after discovery is over, so none is ever read as a reference.
//
// The package writes nothing and calls nobody, so the runner and the CLI share it and cannot disagree.
package resolve

import (
	"io/fs"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/reference"
)

// Unknown stands, in a variable or an argument, for text that is known only once the container starts.
// A real process cannot be given this byte.
const Unknown = "\x00"

// An Input is what a process starts with.
type Input struct {
	// Env and Argv are as the kubelet has expanded them. [contract.CutHelpers] separates Env from Helpers.
	Env, Argv []string
	Helpers   []contract.Helper
	// Declared is [contract.Exec.Declared].
	Declared []string
	// Bare says where a reference needs no $(…).
	Bare Bare
	// Mounts are the volumes whose files are resolved.
	Mounts []Mount
	// Held has the numbers of the Mounts that Discover passes over, because the app keeps its last copy. Rediscover reads them.
	Held map[int]bool
	// Inspected are the mounts that the app reads as they are, so a reference in one is refused. Selects is [contract.Exec.Selects].
	Inspected []contract.Inspection
	Selects   bool
	// SameFile is os.SameFile. Only the inspected mounts need it.
	SameFile func(a, b fs.FileInfo) bool
	// RealPath, if it is set, follows the links in a path. Held needs it.
	RealPath func(string) string
	// FS is the container's file system, from its root. Relative paths start at Dir.
	FS  fs.FS
	Dir string
	// DirFS, if it is set, opens a directory as the app would. FS cannot follow a link and then "..",
	// nor start at a Dir whose parents the user may not search.
	DirFS func(dir string) fs.FS
	// Tempfiles go in TempDir, or else in $TMPDIR or /tmp. Their names start with TempName.
	TempDir, TempName string
	Data              Data
}

// A Mount is a Secret, ConfigMap or projected volume, or a part of one.
type Mount struct {
	Path    string // where the app sees it
	SubPath string // the author's; for a single file, its extension may tell the format
	Root    string // the absolute path at which FS has it
	// HoldsKeys says that its files are the keys of a Secret, each of which may become a variable.
	HoldsKeys bool
}

// A Request asks for one version of a secret.
type Request struct {
	Secret reference.Secret
	// Optional says that the app may be able to start without it.
	Optional bool
}

// A Result is a store's answer to a Request.
type Result struct {
	Data []byte
	// Version is the one that was read, also where the reference said latest or named an alias.
	Version string
	Err     error // a diag.Diagnostic
	// KeptFor is set if this is an earlier answer, and says why there is no new one.
	KeptFor error
}

// Secrets holds a Result for each of a plan's requests.
type Secrets map[reference.Secret]Result

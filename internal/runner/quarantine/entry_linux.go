//go:build amd64 || arm64

package quarantine

// entry is where the kernel starts the program. It disguises the names that start with GO, and jumps to the runtime's own entry.
func entry() //nolint:unused // the linker's -E flag names it

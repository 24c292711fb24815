//go:build !linux

package resident

import "runtime/debug"

// Shrink gives back the memory that an idle runner does not need.
func Shrink() { debug.FreeOSMemory() }

// Package version tells which release a binary is.
package version

import "runtime/debug"

// release is set by release builds, with -ldflags=-X.
var release string

// String returns the release, else the module version that go install recorded, else "dev".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

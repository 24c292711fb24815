//go:build !linux

package rest

// HasKeeper is false here. Only a container has copies to keep current.
func HasKeeper() bool { return false }

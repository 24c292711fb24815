//go:build !linux || !(amd64 || arm64)

package resident

import "errors"

// Start fails here. Only a container has copies to keep current.
func (Keeper) Start() error { return errors.ErrUnsupported }

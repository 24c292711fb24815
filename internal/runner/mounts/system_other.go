//go:build !linux

package mounts

import (
	"errors"
	"os"
)

// Copies exist only in Pods, which run on Linux.

func reserve(*os.File, int) error { return nil }

func exchange(string, string) error { return errors.ErrUnsupported }

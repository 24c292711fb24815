package mounts

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// reserve makes room for a file to grow to size, and leaves its length as it is.
func reserve(f *os.File, size int) error {
	err := unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, int64(max(size, 1)))
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// exchange swaps two names in one step.
func exchange(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

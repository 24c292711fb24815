package mounts

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/keyferry/keyferry/internal/resolve"
)

// ownerOf returns the user and the group of a file's original: root's, unless the volume or the Pod's fsGroup names others.
func ownerOf(f resolve.File) (uid, gid int) {
	stat := f.Original.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// setAttributes gives a copy its original's mode and, as far as we may, its owner and group.
// Only root can give a file away, and anyone else can choose only among their own groups.
func setAttributes(path string, f resolve.File) error {
	uid, gid := ownerOf(f)
	_ = os.Chown(path, -1, gid)
	err := os.Chmod(path, f.Mode)
	// The owner comes last, since root without CAP_FOWNER can set the mode of its own files only.
	keptOwner := os.Chown(path, uid, -1) == nil
	if err == nil && !keptOwner && !f.HasOwnMode && f.HasPrivateKey() {
		// OpenSSH and PostgreSQL take root's key at 0644, and refuse their own unless it is private.
		return os.Chmod(path, f.Mode&0o700|0o400)
	}
	return err
}

// makeWritable undoes setAttributes for a copy that may be read-only, be another user's, or not exist yet.
func makeWritable(path string, mode fs.FileMode) {
	_ = os.Chown(path, os.Geteuid(), -1)
	_ = os.Chmod(path, mode|0o600)
}

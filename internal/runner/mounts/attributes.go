package mounts

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/keyferry/keyferry/internal/resolve"
)

// ownerOf returns the user and the group of a file's original: root's, unless the volume or the Pod's fsGroup names others.
func ownerOf(f resolve.File) (uid, gid int) {
	stat := f.Original.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// setAttributes gives a copy its original's mode and, as far as we may, its owner and group. seenAt is its path for the app.
// Only root can give a file away, and anyone else can choose only among their own groups.
func (w *Writer) setAttributes(path, seenAt string, f resolve.File) error {
	uid, gid := ownerOf(f)
	_ = os.Chown(path, -1, gid)
	// A restart must not make a file look new. An update must, since the app may have read the old one after the kubelet wrote this.
	if !w.AppStarted && f.IsUnchanged() {
		_ = os.Chtimes(path, time.Time{}, f.Original.ModTime())
	}
	err := os.Chmod(path, f.Mode)
	// The owner comes last, since root without CAP_FOWNER can set the mode of its own files only.
	keptOwner := os.Chown(path, uid, -1) == nil
	if err == nil && !keptOwner && !f.HasOwnMode {
		return os.Chmod(path, ownMode(f, seenAt, w.HasOpenSSH))
	}
	return err
}

// ownMode returns the mode at which the app can use a copy of its own as it could use root's file.
func ownMode(f resolve.File, seenAt string, hasOpenSSH bool) fs.FileMode {
	mode := f.Mode | f.Mode&0o007<<6
	if isRefusedUnlessPrivate(f, seenAt, hasOpenSSH) {
		return mode&0o700 | 0o400
	}
	return mode
}

// isRefusedUnlessPrivate finds the keys that a program takes from root, and refuses from its own user unless they are private.
// That is PostgreSQL at 0640, and OpenSSH at any mode. Other keys stay readable, since the app may copy one for another user.
func isRefusedUnlessPrivate(f resolve.File, seenAt string, hasOpenSSH bool) bool {
	if key := f.PrivateKey(); key != resolve.PEMKey {
		return key == resolve.OpenSSHKey
	}
	othersMayRead := f.Mode&0o004 != 0
	isForTLS := filepath.Ext(seenAt) == ".key" && !strings.Contains(seenAt, "ssh")
	return !othersMayRead || hasOpenSSH && !isForTLS
}

// makeWritable undoes setAttributes for a copy that may be read-only, be another user's, or not exist yet.
func makeWritable(path string, mode fs.FileMode) {
	_ = os.Chown(path, os.Geteuid(), -1)
	_ = os.Chmod(path, mode|0o600)
}

// Package early has the few functions of strings and os that a probe needs. Package probe says why it cannot import those.
package early

import (
	"slices"
	"syscall"
)

// Cut is strings.Cut, for a separator of one byte.
func Cut(s string, sep byte) (before, after string, found bool) {
	for i := range len(s) {
		if s[i] == sep {
			return s[:i], s[i+1:], true
		}
	}
	return s, "", false
}

// LastIndexByte is strings.LastIndexByte.
func LastIndexByte(s string, c byte) int {
	i := len(s) - 1
	for i >= 0 && s[i] != c {
		i--
	}
	return i
}

// CutPrefix is strings.CutPrefix.
func CutPrefix(s, prefix string) (after string, found bool) {
	if len(s) < len(prefix) || s[:len(prefix)] != prefix {
		return s, false
	}
	return s[len(prefix):], true
}

// CutSuffix is strings.CutSuffix.
func CutSuffix(s, suffix string) (before string, found bool) {
	if len(s) < len(suffix) || s[len(s)-len(suffix):] != suffix {
		return s, false
	}
	return s[:len(s)-len(suffix)], true
}

// ReadFile returns a file's text, which is empty if it cannot be read.
func ReadFile(path string) string {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	for data := make([]byte, 0, 1024); ; data = slices.Grow(data, 1) {
		switch n, err := syscall.Read(fd, data[len(data):cap(data)]); {
		case err != nil:
			return ""
		case n == 0:
			return string(data)
		default:
			data = data[:len(data)+n]
		}
	}
}

// IsDir reports whether path leads to a directory.
func IsDir(path string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFDIR
}

// Args is os.Args on Linux. It is empty if they cannot be read whole.
func Args() []string {
	rest := ReadFile("/proc/self/cmdline")
	if len(rest) == syscall.Getpagesize() {
		return nil // Linux before 4.2 stops there
	}
	args := make([]string, 0, 16)
	for rest != "" {
		arg, after, whole := Cut(rest, 0)
		if !whole {
			return nil
		}
		args, rest = append(args, arg), after
	}
	return args
}

package mounts

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
)

// A ledger lists what a container has written outside its own directory. It outlives
// a restart, so that the next start can tell those files from the image's and the app's.
type ledger struct {
	path string // empty if it is kept only in memory

	// Prefix starts the name of each file that this container stages beside a destination. Others may share that directory.
	Prefix string
	// Written has the digests of the content that each destination may have.
	Written map[string][]string
}

// openLedger also removes what a killed runner had staged.
func openLedger(path string) *ledger {
	l := &ledger{path: path, Prefix: temporaryPrefix + rand.Text()[:10] + "-", Written: map[string][]string{}}
	if text, err := os.ReadFile(path); err == nil { //nolint:gosec // our own
		_ = json.Unmarshal(text, l) // it was written whole
	}
	for destination := range l.Written {
		dir := filepath.Dir(destination)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if isStaged, _ := filepath.Match(l.Prefix+"*", entry.Name()); isStaged {
				_ = os.Remove(filepath.Join(dir, entry.Name()))
			}
		}
	}
	return l
}

func hexDigest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// held returns the digest of a destination, if that is still a file which we wrote.
func (l *ledger) held(destination string) (digests []string) {
	if info, err := os.Lstat(destination); err != nil || !info.Mode().IsRegular() || l.Written[destination] == nil {
		return nil
	}
	content, err := os.ReadFile(destination) //nolint:gosec // the author's choice
	if err != nil {
		return l.Written[destination] // it has been handed to the app's user
	}
	if digest := hexDigest(content); slices.Contains(l.Written[destination], digest) {
		return []string{digest}
	}
	return nil
}

// note must come before anything is staged for the destination.
func (l *ledger) note(destination, content string) error {
	l.Written[destination] = append(l.held(destination), hexDigest([]byte(content)))
	if l.path == "" {
		return nil
	}
	text, _ := json.Marshal(l)
	return ReplaceFile(l.path, 0o600, Text(string(text)))
}

// remove removes a destination, unless it is not ours.
func (l *ledger) remove(destination string) error {
	if l.held(destination) == nil {
		return nil
	}
	return os.Remove(destination)
}

package mounts

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/resolve"
)

// A start writes a volume twice, first without its secrets. Each version counts toward the container's memory limit.
func TestOnlyARunningAppKeepsTheOldVersionOfAVolume(t *testing.T) {
	for started, want := range map[bool]int{false: 1, true: 2} {
		dir := t.TempDir()
		target := filepath.Join(dir, contract.CopyName(0))
		source, err := os.Stat(dir)
		if err := errors.Join(err, os.Mkdir(target, 0o755)); err != nil {
			t.Fatal(err)
		}
		w := NewWriter(dir)
		w.AppStarted = started
		stage := func(content string) *Update {
			files := []resolve.File{{Name: "key", Content: content, Mode: 0o644, Source: source}}
			update, problems := w.Stage(resolve.Output{Trees: []resolve.Tree{{Version: "..1", Files: files}}})
			if problems != nil {
				t.Fatal(problems)
			}
			return update
		}
		problems := stage("first").Commit()
		second := stage("second")
		versions, _ := filepath.Glob(target + "/..2*")
		problems = append(problems, second.Commit()...)
		got, _ := os.ReadFile(target + "/key")
		if len(versions) != want || string(got) != "second" || problems != nil {
			t.Errorf("started is %t: %d versions at once, want %d; the key is %q; %v", started, len(versions), want, got, problems)
		}
	}
}

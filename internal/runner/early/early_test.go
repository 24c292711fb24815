package early

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestAgreesWithStrings(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	text := func(most int) string {
		b := make([]byte, r.IntN(most+1))
		for i := range b {
			b[i] = "ab\x00\xff"[r.IntN(4)]
		}
		return string(b)
	}
	type result struct {
		before, after, suffixed, prefixed string
		found, hasSuffix, hasPrefix       bool
		last                              int
	}
	for range 2000 {
		s, part := text(6), text(2)
		got, want := result{last: LastIndexByte(s, 0)}, result{last: strings.LastIndexByte(s, 0)}
		got.before, got.after, got.found = Cut(s, 0)
		want.before, want.after, want.found = strings.Cut(s, "\x00")
		got.prefixed, got.hasPrefix = CutPrefix(s, part)
		want.prefixed, want.hasPrefix = strings.CutPrefix(s, part)
		got.suffixed, got.hasSuffix = CutSuffix(s, part)
		want.suffixed, want.hasSuffix = strings.CutSuffix(s, part)
		if got != want {
			t.Fatalf("%q and %q: %+v; want %+v", s, part, got, want)
		}
	}
}

func TestAgreesWithOS(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	for _, size := range []int{0, 1, 1023, 1024, 1025, 1 << 20} {
		want := strings.Repeat("x", size)
		if err := os.WriteFile(file, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := ReadFile(file); got != want {
			t.Errorf("read %d bytes of %d", len(got), size)
		}
	}
	if ReadFile(dir) != "" || ReadFile(file+"2") != "" {
		t.Error("a directory or a missing file has text")
	}
	if !IsDir(dir) || IsDir(file) || IsDir(file+"2") {
		t.Error("IsDir does not tell a directory from a file, or from nothing")
	}
	if got := Args(); runtime.GOOS == "linux" && !slices.Equal(got, os.Args) {
		t.Errorf("%q; want %q", got, os.Args)
	}
}

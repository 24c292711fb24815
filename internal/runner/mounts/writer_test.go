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
		original, err := os.Stat(dir)
		if err := errors.Join(err, os.Mkdir(target, 0o755)); err != nil {
			t.Fatal(err)
		}
		w := NewWriter(dir, "")
		w.AppStarted = started
		stage := func(content string) *Update {
			files := []resolve.File{{Name: "key", Content: content, Mode: 0o644, Original: original}}
			update, problems := w.Stage(resolve.Output{Trees: []resolve.Tree{{Version: "..1", Files: files}}})
			if problems != nil {
				t.Fatal(problems)
			}
			return update
		}
		problems := stage("first").Commit()
		second := stage("second")
		versions, _ := filepath.Glob(target + "/..2*")
		staged, _ := filepath.Glob(filepath.Join(dir, stagedVolumePrefix+"*"))
		versions = append(versions, staged...)
		problems = append(problems, second.Commit()...)
		got, _ := os.ReadFile(target + "/key")
		if len(versions) != want || string(got) != "second" || problems != nil {
			t.Errorf("started is %t: %d versions at once, want %d; the key is %q; %v", started, len(versions), want, got, problems)
		}
	}
}

func TestModeOfACopyThatTheAppOwns(t *testing.T) {
	const pem, openSSH = "-----BEGIN RSA PRIVATE KEY-----", "-----BEGIN OPENSSH PRIVATE KEY-----"
	for _, test := range []struct {
		path, content string
		hasOpenSSH    bool
		mode, want    os.FileMode
	}{
		{"/keys/key.pem", pem, false, 0o644, 0o644},
		{"/tls/tls.key", pem, true, 0o644, 0o644},
		{"/tls/tls.key", pem, false, 0o640, 0o600},
		{"/keys/deploy.pem", pem, true, 0o644, 0o600},
		{"/keys/ssh.key", pem, true, 0o444, 0o400},
		{"/keys/git.key", openSSH, false, 0o644, 0o600},
		{"/keys/known_hosts", "text", true, 0o644, 0o644},
		{"/scripts/run", "text", false, 0o155, 0o555},
	} {
		if got := ownMode(resolve.File{Content: test.content, Mode: test.mode}, test.path, test.hasOpenSSH); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestRootKeepsTheOwnerThatTheVolumeNames(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	dir := t.TempDir()
	original := filepath.Join(dir, "original")
	if err := errors.Join(os.WriteFile(original, nil, 0o400), os.Mkdir(filepath.Join(dir, contract.CopyName(0)), 0o755),
		os.Mkdir(filepath.Join(dir, contract.CopyName(1)), 0o755)); err != nil {
		t.Fatal(err)
	}
	w := NewWriter(dir, "")
	for _, uid := range []int{1001, 1002} { // only the owner changes
		err := os.Chown(original, uid, 2000)
		original, statErr := os.Stat(original)
		top, topErr := os.Stat(dir)
		if err := errors.Join(err, statErr, topErr); err != nil {
			t.Fatal(err)
		}
		key := resolve.File{Name: "key", Content: "secret", Mode: 0o400, Original: original}
		single := key
		single.Name = "."
		update, problems := w.Stage(resolve.Output{Trees: []resolve.Tree{
			{Index: 0, Version: "..1", Files: []resolve.File{key}},
			{Index: 1, Files: []resolve.File{{Name: ".", Mode: top.Mode(), Original: top}, key}},
			{Index: 2, Files: []resolve.File{single}},
		}})
		if problems = append(problems, update.Commit()...); problems != nil {
			t.Fatal(problems)
		}
		for _, name := range []string{contract.CopyName(0) + "/key", contract.CopyName(1) + "/key", contract.CopyName(2)} {
			copied, err := os.Stat(filepath.Join(dir, name))
			if err != nil {
				t.Fatal(err)
			}
			if user, group := ownerOf(resolve.File{Original: copied}); user != uid || group != 2000 || copied.Mode() != 0o400 {
				t.Errorf("%s is %d:%d at %v, want %d:2000 at 0400", name, user, group, copied.Mode(), uid)
			}
		}
	}
}

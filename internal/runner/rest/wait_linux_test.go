package rest

import (
	"errors"
	"os"
	"testing"
)

func TestWhatEndsARest(t *testing.T) {
	for name, change := range map[string]func(dir string) error{
		"a link is replaced":       func(dir string) error { return errors.Join(os.Remove(dir+"/old"), os.Symlink("..12", dir+"/old")) },
		"a link is removed":        func(dir string) error { return os.Remove(dir + "/old") },
		"a link is made":           func(dir string) error { return os.Symlink("1", dir+"/new") },
		"the heartbeat is removed": func(dir string) error { return os.Remove(dir + HeartbeatFile) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			watch := Watch{App: os.Getpid(), Links: map[string]string{dir + "/old": "..1", dir + "/new": ""}}
			err := errors.Join(os.Symlink("..1", dir+"/old"),
				os.WriteFile(dir+HeartbeatFile, nil, 0o600), os.WriteFile(dir+WatchFile, []byte(watch.Encode()), 0o600))
			w, found := load(dir)
			if err != nil || !found || !w.isQuiet() {
				t.Fatalf("it does not rest at first: %v", err)
			}
			if allocations := testing.AllocsPerRun(10, func() { w.isQuiet() }); allocations > 0 {
				t.Errorf("a poll allocates %v times", allocations)
			}
			if err := change(dir); err != nil || w.isQuiet() {
				t.Errorf("it goes on resting: %v", err)
			}
		})
	}
}

package main

import (
	"os"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	want := files()
	for dir, names := range map[string][]string{
		"chart/generated/": {"webhook.yaml", "guard.yaml", "selection.yaml", "patches.yaml"},
		"":                 {"webhook.yaml", "guard.yaml"},
	} {
		for _, name := range names {
			if got, _ := os.ReadFile("../" + dir + name); string(got) != want[name] {
				t.Errorf("deploy/%s%s is stale; run make generate", dir, name)
			}
		}
	}
}

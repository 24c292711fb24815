package main

import (
	"os"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	for name, want := range files() {
		if got, _ := os.ReadFile("../../deploy/chart/generated/" + name); string(got) != want {
			t.Errorf("deploy/chart/generated/%s is stale; run make generate", name)
		}
	}
}

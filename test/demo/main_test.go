package main

import (
	"strings"
	"testing"

	"github.com/keyferry/keyferry/test/internal/harness"
)

func TestDemo(t *testing.T) {
	var out strings.Builder
	harness.Check(t, demo(&out))
	harness.Contains(t, out.String(), "+    - /keyferry/bin/keyferry-runner", "the app starts with DB="+secret)
}

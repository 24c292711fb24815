package document

import (
	"runtime"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/yamltest"
)

// allocated returns the bytes that Parse allocates for each byte of a YAML file.
func allocated(content string) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	Parse(content, "a.yaml")
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc-before.TotalAlloc) / float64(len(content))
}

func TestAllocation(t *testing.T) {
	// A quarter over what was measured. Nearly all of it is the library's nodes and comments.
	bounds := map[string]float64{
		"Helm values with comments": 42, "Prometheus rules": 28, "a flat list": 39,
		"a comment on every line": 82, "short lines and dense comments": 126, "many documents": 58, "a document in a string": 104,
	}
	for _, shape := range yamltest.Shapes {
		text := shape.Text(1 << 20)
		if got := allocated(text); got > bounds[shape.Name] {
			t.Errorf("%s: %.0f times its size", shape.Name, got)
		}
		for _, other := range []string{`"\x41\/\u00e9"`, "wasm://a", "${sm://p/s}"} {
			if got := allocated(strings.Replace(text, "sm://p/s", other, 1)); got > 2 {
				t.Errorf("%s, with %s and no reference: %.0f times its size", shape.Name, other, got)
			}
		}
	}
}

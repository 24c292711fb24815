// The race detector makes sync.Pool drop items at random, so each use of a regexp would allocate.
//go:build !race

package document

import (
	"runtime"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/yamltest"
)

// allocated returns the bytes that parse allocates for each byte of a file.
func allocated(content, name string) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	Parse(content, name)
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc-before.TotalAlloc) / float64(len(content))
}

func TestAllocation(t *testing.T) {
	// A quarter over what was measured. Nearly all of it is the library's nodes and comments, which are soon garbage.
	bounds := map[string]float64{
		"Helm values with comments": 42, "Prometheus rules": 28, "a flat list": 39,
		"a comment on every line": 82, "short lines and dense comments": 126, "many documents": 58, "a document in a string": 104,
		"deep nesting under one key": 43, "anchors far from their aliases": 108, "keys without values": 47, "CRLF line ends": 37,
		"a flow list on one line": 67, "YAML 1.2": 79, "a template that does not parse": 53,
		"YAML with no telling name": 133, "flat lines with no telling name": 133,
		"JSON saved as YAML": 26, "JSON on one line, saved as YAML": 131, "JSON in a string": 10,
		"JSON": 2, "JSON with no telling name": 3, "JSON with a reference outside its strings": 3,
	}
	for _, shape := range yamltest.Shapes {
		if got := allocated(shape.Text(1<<20), shape.File); got > bounds[shape.Name] {
			t.Errorf("%s: %.1f times its size", shape.Name, got)
		}
	}
}

func TestAllocationOfAFileThatOnlyMentionsAReference(t *testing.T) {
	for _, shape := range yamltest.Shapes {
		text := shape.Text(64 << 10)
		check := func(content, what string, copies float64) {
			if got := allocated(content, "a.yaml"); got > copies {
				t.Errorf("%s, with %s and no reference: %.1f times its size", shape.Name, what, got)
			}
		}
		with := func(other string) string { return strings.Replace(text, "sm://p/s", other, 1) }
		for _, other := range []string{`"\x41\/\u00e9"`, "wasm://a", "${sm://p/s}"} {
			check(with(other), other, 2)
		}
		for _, other := range []string{"sm://PROJECT/SECRET", "$(sm://<project>/db)", "sm://p/s"} {
			check(with("put the name "+other+" there and go on"), other+" in a sentence", 2)
		}
		check("# Was sm://p/s\n"+with("a")+"\n# $(sm://p/s)\n", "comments", 2)
	}
}

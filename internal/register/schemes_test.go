package register

import (
	"regexp"
	"testing"

	"github.com/keyferry/keyferry/internal/reference"
)

// test/conformance runs the whole conditions on samples. This tries every short text before a scheme on the expression that decides.
func TestNoReferenceOfOursIsTakenForAnothers(t *testing.T) {
	pieces := []string{
		"", " ", "X", "_", "2", "4", "$", "{", "${", "${X", "(", "+", "-", " -", ".", ":", "%", "%2", "%24", "%7B", "%2B", "%2d", `"`, "\n", "é",
	}
	expression := regexp.MustCompile(referenceInPod())
	texts := []string{"sm://p/s", "sm%3A%2F%2Fp%2Fs", "sm:%2f/p/s"}
	for range 3 {
		var longer []string
		for _, piece := range pieces {
			for _, text := range texts {
				longer = append(longer, piece+text)
			}
		}
		texts = longer
	}
	for _, text := range texts {
		if !reference.HasInline(text) && reference.IsInFile(text) && !expression.MatchString(text) {
			t.Fatalf("the conditions do not find %q", text)
		}
	}
}

//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/keyferry/keyferry/test/internal/harness"
)

// TestChartShapes runs each file of testdata/shapes as a new user would: with bare references, the namespace's label and no annotation.
// They have no twins, since a chart that is given such a password often writes it wrongly.
//
// "# want: TEXT" is text that the outcome must have, where PASSWORD stands for the password.
func TestChartShapes(t *testing.T) {
	t.Parallel()
	eachCase(t, "shapes", runShape)
}

func runShape(t *testing.T, manifests string) {
	ns := newNamespace(t, viaServer, auto)
	ns.applyInTurn(manifests)
	outcome, phrases := ns.outcome(), directives(manifests, "want")
	if len(phrases) == 0 {
		t.Error("with no want line, any outcome would pass")
	}
	for _, phrase := range append(phrases, "Succeeded") {
		harness.Contains(t, outcome, strings.ReplaceAll(phrase, "PASSWORD", password))
	}
}

package objects

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/keyferry/keyferry/internal/pod"
)

// Each case is a List and what it becomes. A line that starts with + is added to an item, and nothing else may change.
func TestListsAreReadAndWrittenItemByItem(t *testing.T) {
	const head = "---\napiVersion: v1\nkind: PodList\n"
	for name, text := range map[string]string{
		"as kubectl prints it": "---\napiVersion: v1\nitems:\n- a: 1\n+  new: x\n- a: 2\n+  new: x\nkind: PodList\n",
		"indented": head + "items: # all\n    # first\n    - a: |\n        - b\n\n        # c\n+      new: x\n" +
			"    - a: 2\n+      new: x\n",
		"comments":        head + "items:\n- a: 1 # one\n+  new: x\n+\n# second\n- a: 2\n+  new: x\n+\n# end\n",
		"an anchor":       head + "items:\n- a: &a 1\n+  new: x\n- a: *a\n+  new: x\n",
		"an anchor above": head + "b: &b 1\nitems:\n- a: *b\n+  new: x\n",
		"flow style":      head + "items: [{a: 1, new: x}]\n",
		"not a List":      "---\napiVersion: v1\nkind: Thing\nitems:\n- a: 1\n+new: x\n",
	} {
		var before, want strings.Builder
		for line := range strings.Lines(text) {
			added, isAdded := strings.CutPrefix(line, "+")
			want.WriteString(added)
			if !isAdded {
				before.WriteString(line)
			}
		}
		documents, err := Parse(name, []byte(before.String()))
		if err != nil {
			t.Fatal(err)
		}
		for i, d := range documents {
			documents[i] = patchAll(t, d, pod.Operation{Op: "add", Path: "/new", Value: "x"})
		}
		if diff := cmp.Diff(want.String(), string(Join(documents))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAListIsNotCutInsideAScalar(t *testing.T) {
	const head = "apiVersion: v1\nkind: PodList\n"
	for text, want := range map[string]string{
		head + "items:\n- a: 'b\n- c: d'\n":                 `{"a":"b - c: d"}`,
		head + "items:\n- a: 'b\nc: d'\n":                   `{"a":"b c: d"}`,
		head + "a: 'b\nitems:\n- c: d\ne'\nitems: [{f: 1}]": `{"f":1}`,
		head + "items:\n- a: 1\nitems:\n- b: 2\n":           `{"b":2}`,
	} {
		documents, err := Parse("input", []byte(text))
		got := ""
		for _, d := range documents {
			for _, o := range d.Objects {
				got += string(o.JSON)
			}
		}
		if err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestAnErrorInAListNamesItsPlace(t *testing.T) {
	const list = "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod}\n"
	for item, want := range map[string]string{"- a: b: c\n": "line 5", "- a: b\n": "at /items/1"} {
		if _, err := Parse("input", []byte(list+item)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v; want %q", item, err, want)
		}
	}
}

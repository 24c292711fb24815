package objects

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/syntax"
	"github.com/keyferry/keyferry/internal/testing/secrettest"
)

func patched(t *testing.T, text string, patch ...pod.Operation) string {
	t.Helper()
	documents, err := Parse("input", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return string(patchAll(t, documents[0], patch...).text)
}

// patchAll applies a patch to each of a document's objects.
func patchAll(t *testing.T, d *Document, patch ...pod.Operation) *Document {
	t.Helper()
	var all []*Object
	for _, o := range d.Objects {
		after, err := o.Patched(patch)
		if err != nil {
			t.Fatalf("%v\n%s", err, d.text)
		}
		all = append(all, after)
	}
	after, err := d.With(all)
	if err != nil {
		t.Fatalf("%v\n%s", err, d.text)
	}
	return after
}

func TestRewriteChangesOnlyWhatItMust(t *testing.T) {
	const text = `# top
kind: Thing # why
apiVersion: example.com/v1
values:
  "<<": "a\Nb \x7F"
  on: yes
  octal: 0644
  empty:
  script: |
    one

      two
base: &base
  # about args
  args:
    - 'a' # first
    - b
first: *base
second:
  <<: *base
  z: 1
`
	for _, c := range []struct {
		op        pod.Operation
		old, want string
	}{
		{pod.Operation{Op: "add", Path: "/values/new", Value: "no"}, "two\n", "two\n  new: \"no\"\n"},
		{
			pod.Operation{Op: "add", Path: "/first/args/0", Value: "--"},
			"first: *base\n", "first:\n  # about args\n  args:\n    - --\n    - 'a' # first\n    - b\n",
		},
		{pod.Operation{Op: "remove", Path: "/second/args/0"}, "z: 1\n", "z: 1\n  args:\n    - b\n"},
		{pod.Operation{Op: "add", Path: "/base/x", Value: 1}, "", ""}, // With reads its output back, so the aliases kept their value
	} {
		got := patched(t, text, c.op)
		diff := cmp.Diff(strings.Replace(text, c.old, c.want, 1), got)
		if c.old != "" && diff != "" || !strings.Contains(got, "<<: *base") {
			t.Errorf("%+v (-want +got):\n%s", c.op, diff)
		}
	}
}

func TestRewriteKeepsEveryValue(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		quote := func(text string) string {
			quoted, _ := syntax.Encoder(reference.JSON)(text)
			return `"` + quoted + `"`
		}
		key, value, added := secrettest.Text(r), secrettest.Text(r), secrettest.Text(r)
		block := []string{"|", ">", "|+", ">-", "|2"}[r.IntN(5)] + "\n"
		block += []string{"  a\n", "\n  a\n   b\n\n  c \n\n", "  a\n  \tb\n", "    a\n"}[r.IntN(4)]
		text := fmt.Sprintf("kind: Thing\napiVersion: a/v1\nflow: {%s: %s, empty: }\nlist:\n- %s", quote(key), quote(value), block)

		var want, got map[string]any
		before, _ := kubeyaml.YAMLToJSON([]byte(text))
		after, _ := kubeyaml.YAMLToJSON([]byte(patched(t, text, pod.Operation{Op: "add", Path: "/added", Value: added})))
		err := errors.Join(json.Unmarshal(before, &want), json.Unmarshal(after, &got))
		want["added"] = added
		if err != nil || !cmp.Equal(want, got) {
			t.Fatalf("seed %d: %v (-want +got):\n%s", seed, err, cmp.Diff(want, got))
		}
	}
}

func TestAliasesAreBounded(t *testing.T) {
	const head = "kind: Thing\napiVersion: a/v1\n"
	repeated := func(times int) string {
		return head + "a: &a " + strings.Repeat("x", 200_000) + "\nb: [" + strings.Repeat("*a,", times) + "]\n"
	}
	doubling := head + "a0: &a0 x\n"
	for i := range 100 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	if _, err := Parse("input", []byte(repeated(10))); err != nil {
		t.Error(err)
	}
	for _, text := range []string{repeated(5000), doubling} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Parse("input", []byte(text))
		runtime.ReadMemStats(&after)
		if !errors.Is(err, errAliases) || after.TotalAlloc-before.TotalAlloc > 32<<20 {
			t.Errorf("%v, after allocating %d MiB", err, (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	}
}

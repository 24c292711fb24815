package document

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/testing/secrettest"
)

// word is a secret that needs no escaping anywhere. A file with it written in is the oracle.
const word = "WORD"

// replaced returns a decoded document with secret in place of word, in every string.
func replaced(value any, secret string) any {
	switch value := value.(type) {
	case string:
		return strings.ReplaceAll(value, word, secret)
	case []any:
		for i := range value {
			value[i] = replaced(value[i], secret)
		}
	case map[string]any:
		for key := range value {
			value[key] = replaced(value[key], secret)
		}
	case map[any]any:
		for key := range value {
			value[key] = replaced(value[key], secret)
		}
	}
	return value
}

func TestParsersReadBackTheSecret(t *testing.T) {
	decodeYAML := yamlv2.Unmarshal // not the version that renders
	for name, format := range map[string]struct {
		decode    func([]byte, any) error
		head, end string
		items     []string // each has REF once, and is written after the last
	}{
		"a.json": {json.Unmarshal, "[0", "\n]", []string{
			`,"REF"`, `, {"a": {"b" : "x=REF y"}}`, `,"\"\\ REF \u00e9\n"`, `,["é😀","REF",1.0]`,
		}},
		"a.yaml": {decodeYAML, "# top\n", "- end # last\n", []string{
			"- REF\n", "- é😀: REF   # why\n", "- a: 'it''s REF '\n", "- \"\\\\ \\\" =REF\n  \\x41\"\n", "- [a, \"REF\", {b: 'REF'}]\n",
			"- one\n\n  two=REF\n  three\n", "- &anchor REF\n- *anchor\n", "- !!str # why\n  REF\n", "- a:\n    REF\n  b: 1\n",
			"- |\n  one\n    REF\n  # no comment\n", "- a: >-\n    one=\n    REF\n\n    two \n  b: 1\n", "- |+ # why\n  REF\n  \t\n\n",
			"- |2-\n    REF\n # note\n",
		}},
	} {
		for seed := range uint64(1500) {
			r := rand.New(rand.NewPCG(seed, 0))
			secret, template := secrettest.Text(r), format.head
			for range 1 + r.IntN(4) {
				template += format.items[r.IntN(len(format.items))]
			}
			if template += format.end; r.IntN(4) == 0 {
				template = strings.ReplaceAll(template, "\n", "\r\n")
			}
			ref := []string{"sm://p/s", "$(sm://p/s)"}[r.IntN(2)]
			rendered := render(name, strings.ReplaceAll(template, "REF", ref), secret)

			var got, want any
			err := errors.Join(format.decode([]byte(rendered), &got),
				format.decode([]byte(strings.ReplaceAll(template, "REF", word)), &want))
			if diff := cmp.Diff(replaced(want, secret), got); err != nil || diff != "" {
				t.Fatalf("%s, seed %d, secret %q: %v (-want +got):\n%s\n%s", name, seed, secret, err, diff, rendered)
			}
			if strings.Count(rendered, "# why") < strings.Count(template, "# why") || !strings.HasPrefix(rendered, template[:2]) ||
				!strings.HasSuffix(rendered, template[len(template)-2:]) {
				t.Fatalf("%s, seed %d: bytes outside the strings changed:\n%s", name, seed, rendered)
			}
		}
	}
}

func TestURLInAStringReadsBackTheSecret(t *testing.T) {
	for seed := range uint64(1000) {
		secret := secrettest.Bytes(rand.New(rand.NewPCG(seed, 0)))
		var got struct{ URL string }
		err := yamlv2.Unmarshal([]byte(render("a.yaml", "url: postgres://app:$(sm://p/s)@db/shop?a=b\n", secret)), &got)
		u, parseErr := url.Parse(got.URL)
		if err != nil || parseErr != nil {
			t.Fatal(err, parseErr)
		}
		if password, _ := u.User.Password(); password != secret || u.Host != "db" || u.RequestURI() != "/shop?a=b" {
			t.Fatalf("secret %q: %s", secret, u)
		}
	}
}

// shape lists the nodes of every document in text.
func shape(text string) (nodes []*yaml.Node, err error) {
	var walk func(*yaml.Node)
	walk = func(node *yaml.Node) {
		nodes = append(nodes, node)
		for _, child := range node.Content {
			walk(child)
		}
	}
	for decoder := yaml.NewDecoder(strings.NewReader(strings.TrimPrefix(text, "\uFEFF"))); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, err
		}
		walk(&root)
	}
}

// Parsers disagree on where such an anchor ends, so the file counts as one that does not parse, and unsafe secrets are refused.
var disputedAnchor = regexp.MustCompile("&[\\w-]+[?:%@`]")

// For any file, nothing panics. For any YAML, the rendered file has the same nodes, and only those with references differ.
func FuzzYAML(f *testing.F) {
	for _, seed := range []string{"a: sm://p/s\n", "#\n$(sm://p/s)\n \t", "a: sm://p/s\n \t\nb: c", "a:\n|\n  sm://p/s",
		"- &a !t 'x sm://p/s'\n- *a", "a: |+ #\n  $(sm://p/s)\n \nb: >\n  c", "{\"sm://p/s\": [a\n sm://p/s]}\n---\n? sm://p/s",
		"%YAML 1.2\n---\n- &a.b [\"\\/\\ud83d\\ude00 sm://p/s?key=a\"]\n\t\n", "a: |\n  b: >\n    c: sm://p/s\n  d: 'sm://p/s'\n",
		"a: '$(sm://p/s?encode=yaml)'", "{{ a }}\nb: [1$(sm://p/s)]"} {
		f.Add(seed, "a\"\n")
	}
	f.Fuzz(func(t *testing.T, content, secret string) {
		render("a.json", content, secret)
		render("a.conf", content, secret)
		render("a.yaml", content, secret)
		render("pgpass", content, secret) // where encode=yaml takes the format's fields
		d := Parse(content, "a.yaml")
		before, err := shape(content)
		if d == nil || err != nil || !utf8.ValidString(secret) || len(secret) > 50 || strings.Contains(content, "raw") ||
			strings.ContainsRune(content[1:], '\uFEFF') {
			return
		}
		if disputedAnchor.MatchString(content) {
			return
		}
		values := make([]string, len(d.Uses))
		for i, use := range d.Uses {
			if values[i] = secret; use.Err != nil || use.Whole {
				return
			}
		}
		rendered, err := d.Render(values)
		if err != nil {
			return
		}
		after, err := shape(rendered)
		if err != nil || len(after) != len(before) || d.body.edits[0].use != nil {
			t.Fatalf("%v: %q", err, rendered)
		}
		for i, node := range before {
			if node.Kind != after[i].Kind || node.Anchor != after[i].Anchor || node.Value != after[i].Value &&
				!reference.IsMentioned(node.Value) {
				t.Fatalf("%q became %q in %q", node.Value, after[i].Value, rendered)
			}
		}
	})
}

package objects

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/rogpeppe/go-internal/diff"
	"go.yaml.in/yaml/v2"

	"github.com/keyferry/keyferry/internal/pod"
)

// Patched returns the object with a patch applied. It is o itself if the patch is empty.
func (o *Object) Patched(patch pod.Patch) (*Object, error) {
	if len(patch) == 0 {
		return o, nil
	}
	data, err := apply(o.JSON, patch)
	if err != nil {
		return nil, o.Errorf("%w", err)
	}
	patched := *o
	patched.JSON = data
	return &patched, nil
}

// apply lets an "add" also create the objects and the list that its path needs.
func apply(data []byte, patch pod.Patch) ([]byte, error) {
	encoded, err := patch.JSON()
	if err != nil {
		return nil, err
	}
	operations, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return nil, fmt.Errorf("reading the patch: %w", err)
	}
	options := jsonpatch.NewApplyOptions()
	options.EnsurePathExistsOnAdd, options.EscapeHTML = true, false
	patched, err := operations.ApplyWithOptions(data, options)
	if err != nil {
		return nil, fmt.Errorf("applying the patch: %w", err)
	}
	return patched, nil
}

// Diff shows how an object became after. It is empty if nothing changed.
func (o *Object) Diff(after *Object) (string, error) {
	if o == after {
		return "", nil
	}
	return Diff(o.Place, o.Place+" (injected)", o.JSON, after.JSON)
}

// Diff returns a unified diff of two JSON values, shown as YAML with sorted keys.
func Diff(beforeLabel, afterLabel string, before, after []byte) (string, error) {
	from, fromErr := toYAML(before)
	to, toErr := toYAML(after)
	_, unified, _ := strings.Cut(string(diff.Diff(beforeLabel, from, afterLabel, to)), "\n") // the first line repeats the labels
	return unified, cmp.Or(fromErr, toErr)
}

// toYAML decodes the JSON as JSON. sigs.k8s.io/yaml reads it as YAML, which folds U+0085 and refuses U+007F.
func toYAML(data []byte) ([]byte, error) {
	value, err := decodeJSON(data)
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(value)
}

// With returns the document with each of its Objects replaced by the patched one at the same index.
func (d *Document) With(patched []*Object) (*Document, error) {
	var patch pod.Patch
	for i, o := range patched {
		if o != d.Objects[i] {
			patch = append(patch, pod.Operation{Op: "replace", Path: o.pointer, Value: json.RawMessage(o.JSON)})
		}
	}
	if patch == nil {
		return d, nil
	}
	after := *d
	after.Objects = patched
	var err error
	after.json, err = apply(d.json, patch)
	if err == nil {
		after.text, err = d.format(after.json)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Place, err)
	}
	return &after, nil
}

func (d *Document) format(data []byte) ([]byte, error) {
	if !d.isJSON {
		return rewriteYAML(d.text, d.json, data)
	}
	var text bytes.Buffer
	err := json.Indent(&text, data, "", "  ")
	return append(text.Bytes(), '\n'), err
}

// Join returns the documents as one stream: JSON if they all are, else YAML.
func Join(documents []*Document) []byte {
	isYAML := slices.ContainsFunc(documents, func(d *Document) bool { return !d.isJSON })
	var texts [][]byte
	for _, d := range documents {
		if isYAML && !d.continues {
			texts = append(texts, []byte("---\n"))
		}
		texts = append(texts, d.text)
	}
	return bytes.Join(texts, nil)
}

package objects

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// rewriteYAML changes a YAML document, whose content is before, so that its content is after. What does not
// change keeps its node, and so its comments, order and quotes. Indentation and blank lines are the encoder's.
func rewriteYAML(text, before, after []byte) ([]byte, error) {
	root, err := parseYAML(text)
	from, fromErr := decodeJSON(before)
	to, toErr := decodeJSON(after)
	if err := errors.Join(err, fromErr, toErr); err != nil {
		return nil, err
	}
	margin := 0
	if top := root.Content[0]; top.Kind == yaml.SequenceNode { // a List's item must line up with the others
		margin = top.Column - 1
	}
	root.Content[0] = withAnchors(merge(root.Content[0], from, to), map[string]*yaml.Node{})

	// The encoder gets some block scalars wrong, so its output is read back as Kubernetes would. Double quotes always work.
	for _, quoteBlocks := range []bool{false, true} {
		prepare(root, false, quoteBlocks)
		out, err := encode(root, margin)
		written, _ := kubeyaml.YAMLToJSON(out)
		got, _ := decodeJSON(written)
		if err == nil && reflect.DeepEqual(got, to) {
			return out, nil
		}
	}
	return nil, errors.New("it cannot be written back as YAML without changing a value; convert it to JSON first")
}

// encode writes a document with margin spaces before each line.
func encode(root *yaml.Node, margin int) ([]byte, error) {
	var text, indented bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if !indentsLists(root) {
		encoder.CompactSeqIndent()
	}
	err := errors.Join(encoder.Encode(root), encoder.Close())
	for line := range bytes.Lines(text.Bytes()) {
		if line[0] != '\n' {
			indented.WriteString(strings.Repeat(" ", margin))
		}
		indented.Write(line)
	}
	return indented.Bytes(), err
}

// merge returns the node for after, sharing all that it can with node, which stands for before.
// It never changes node, which may have aliases.
func merge(node *yaml.Node, before, after any) *yaml.Node {
	if reflect.DeepEqual(before, after) {
		return node
	}
	merged := *node
	if node.Kind == yaml.AliasNode {
		merged = *node.Alias
	}
	merged.Anchor = ""
	if len(merged.Content) == 0 {
		merged.Style &^= yaml.FlowStyle // [] and {} are the only way to write them empty
	}
	switch after := after.(type) {
	case object:
		if before, ok := before.(object); ok && merged.Kind == yaml.MappingNode {
			merged.Content = mergeFields(merged.Content, before, after)
			return &merged
		}
	case list:
		if before, ok := before.(list); ok && len(before) == len(merged.Content) {
			merged.Content = mergeItems(merged.Content, before, after)
			return &merged
		}
	}
	replaced := newNode(after)
	replaced.HeadComment, replaced.LineComment, replaced.FootComment = node.HeadComment, node.LineComment, node.FootComment
	return replaced
}

// mergeFields puts new fields last. A changed field that came through << becomes the mapping's own, which overrides it.
func mergeFields(pairs []*yaml.Node, before, after object) (merged []*yaml.Node) {
	own := map[string]bool{}
	for pair := range slices.Chunk(pairs, 2) {
		key := pair[0].Value
		old, had := before[key]
		if value, has := after[key]; has || !had {
			merged = append(merged, pair[0], merge(pair[1], old, value))
			own[key] = true
		}
	}
	for _, key := range sortedKeys(after) {
		old, had := before[key]
		changed := !had || !reflect.DeepEqual(old, after[key])
		if changed && !own[key] {
			merged = append(merged, newNode(key), newNode(after[key]))
		}
	}
	return merged
}

// mergeItems pairs each item with an equal one, or else with the first unpaired one of the same name.
func mergeItems(nodes []*yaml.Node, before, after list) []*yaml.Node {
	merged, paired := make([]*yaml.Node, len(after)), make([]bool, len(before))
	whole := func(item any) any { return item }
	name := func(item any) any {
		if fields, ok := item.(object); ok {
			return object{"name": fields["name"]}
		}
		return item
	}
	for _, identity := range []func(any) any{whole, name} {
		key := func(item any) string {
			text, _ := json.Marshal(identity(item)) // it was JSON a moment ago
			return string(text)
		}
		waiting := map[string][]int{}
		for i, item := range before {
			if k := key(item); !paired[i] {
				waiting[k] = append(waiting[k], i)
			}
		}
		for j, item := range after {
			if k := key(item); merged[j] == nil && len(waiting[k]) > 0 {
				i := waiting[k][0]
				waiting[k], paired[i] = waiting[k][1:], true
				merged[j] = merge(nodes[i], before[i], item)
			}
		}
	}
	for j, item := range after {
		if merged[j] == nil {
			merged[j] = newNode(item)
		}
	}
	return merged
}

// sortedKeys puts name first, as people write it.
func sortedKeys(fields object) []string {
	keys := slices.Sorted(maps.Keys(fields))
	if i := slices.Index(keys, "name"); i > 0 {
		keys = slices.Insert(slices.Delete(keys, i, i+1), 0, "name")
	}
	return keys
}

// yaml11Word matches the plain scalars that Kubernetes's YAML 1.1 reads as something other than a string, and the encoder would not quote.
var yaml11Word = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|<<|[-+]?[0-9][0-9_:.]*)$`)

func hasUnprintable(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

func newNode(value any) *yaml.Node {
	switch value := value.(type) {
	case object:
		node := &yaml.Node{Kind: yaml.MappingNode}
		for _, key := range sortedKeys(value) {
			node.Content = append(node.Content, newNode(key), newNode(value[key]))
		}
		return node
	case list:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			node.Content = append(node.Content, newNode(item))
		}
		return node
	case string:
		node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
		if yaml11Word.MatchString(value) || hasUnprintable(value) {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node
	}
	text, _ := json.Marshal(value) // a number, a boolean or null, which YAML writes alike
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(text)}
}

// withAnchors returns node with each alias whose anchor is no longer above it replaced by the anchored node.
// defined holds the anchors so far.
func withAnchors(node *yaml.Node, defined map[string]*yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		if defined[node.Value] == node.Alias {
			return node
		}
		node = node.Alias
	}
	if node.Anchor != "" {
		defined[node.Anchor] = node
	}
	fixed := *node
	fixed.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		fixed.Content[i] = withAnchors(child, defined)
	}
	return &fixed
}

// prepare adjusts the nodes that the encoder would write differently from how they were read.
func prepare(node *yaml.Node, inFlow, quoteBlocks bool) {
	switch {
	case node.Tag == "!!merge":
		node.Tag = ""
	case node.Tag == "!!null" && node.Value == "" && inFlow:
		node.Value = "null"
	case node.Kind == yaml.ScalarNode && quoteBlocks && hasUnprintable(node.Value):
		node.Style = node.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		prepare(child, inFlow || node.Style&yaml.FlowStyle != 0, quoteBlocks)
	}
}

// indentsLists reports whether the document's first block list is indented under its key.
func indentsLists(root *yaml.Node) bool {
	for queue := []*yaml.Node{root}; len(queue) > 0; queue = queue[1:] {
		node := queue[0]
		for i, child := range node.Content {
			isValue := node.Kind == yaml.MappingNode && i%2 == 1
			isBlockList := child.Kind == yaml.SequenceNode && child.Style&yaml.FlowStyle == 0
			if isValue && isBlockList && child.Line > node.Content[i-1].Line {
				return child.Column > node.Content[i-1].Column
			}
		}
		queue = append(queue, node.Content...)
	}
	return false
}

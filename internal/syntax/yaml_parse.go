package syntax

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A YAMLStream is what Keyferry needs to know of a text that parses as YAML.
type YAMLStream struct {
	// Scalars are those that the caller of ParseYAML wants, in order.
	Scalars     []Scalar
	Keys        map[string]bool // the top-level keys by which [AppOf] recognises an app
	NeedsYAML12 bool            // it has syntax which the library takes only through standIn

	hasCollection bool
	hasNesting    bool // a collection or a block scalar inside a collection
}

// A Scalar is one string of a YAML text.
type Scalar struct {
	Start, End int // with its quotes or its block header, without its anchor or tag
	Value      string
	// Key is its name, if it is a value in a mapping. Section is the top-level key that it is under.
	Key, Section string

	style         yaml.Style // 0 for a plain scalar
	position      yamlPosition
	before, after string // the text that must surround the scalar when it is written again
}

// IsPlain reports whether the scalar is written with no quotes and no block header.
func (s Scalar) IsPlain() bool { return s.style == 0 }

// A yamlPosition is what a node's ancestors say about it.
type yamlPosition struct{ inCollection, inFlow, inKey bool }

// ParseYAML returns false if text is not YAML. It holds the nodes of a few kilobytes at a time, and expands no alias.
func ParseYAML(text string, wanted func(value string) bool) (YAMLStream, bool) {
	return parseYAML(text, wanted, yamlPieceBytes)
}

func parseYAML(text string, wanted func(value string) bool, pieceBytes int) (YAMLStream, bool) {
	hasTagDirective := strings.Contains(text, "%TAG ") || strings.Contains(text, "%TAG\t")
	if hasTagDirective || strings.HasPrefix(text, "\uFEFF") {
		pieceBytes = len(text) // a piece's context cannot stand for these
	}
	direct := yamlReader{text: text, wanted: wanted}
	if direct.read(text, pieceBytes) {
		return direct.YAMLStream, true
	}
	substitute := standIn(text)
	if substitute == text {
		return YAMLStream{}, false
	}
	indirect := yamlReader{text: text, wanted: wanted, YAMLStream: YAMLStream{NeedsYAML12: true}}
	parses := indirect.read(substitute, pieceBytes)
	return indirect.YAMLStream, parses
}

type yamlReader struct {
	YAMLStream
	text    string
	wanted  func(value string) bool
	at      yamlCursor // in the text, with the lines and columns of the current piece
	anchors map[string]bool
	section string // the last top-level key

	firstLine int        // of the current piece, after its context
	firstKey  string     // of the value that it starts with
	next      *yaml.Node // the value that the next piece starts with
	isAtNext  bool
}

// read parses raw, which is the text or its stand-in.
func (r *yamlReader) read(raw string, pieceBytes int) (parses bool) {
	r.at, r.anchors, r.Keys = yamlCursor{text: r.text, line: 1, column: 1}, map[string]bool{}, map[string]bool{}
	from := yamlCursor{text: raw, line: 1, column: 1}
	for context, size := "", pieceBytes; ; {
		limit := min(from.offset+size, len(raw))
		end := pieceEnd(raw, limit)
		stream, err := decodePiece(context, raw[from.offset:end], r.anchors, end == len(raw))
		var next yamlEntry
		switch {
		case errors.Is(err, errNotYAML):
			return false
		case end == len(raw):
			return r.visitPiece(stream, nil)
		case err == nil:
			next = yamlEntry{node: stream, at: from}.lastEntry(from, from.advance(limit))
		}
		if next.node == nil {
			size += max(size/8, pieceBytes) // slowly, since many short values may follow one long string or comment
			continue
		}
		if !r.visitPiece(stream, next.node) {
			return false
		}
		context, size = next.context+next.padding(), next.blockBytes()+pieceBytes
		from, r.at = next.at.behind(context), r.at.moveTo(next.node.Line, next.node.Column).behind(context)
	}
}

// visitPiece visits the nodes before next, or all if that is nil.
func (r *yamlReader) visitPiece(stream, next *yaml.Node) bool {
	r.firstLine, r.next, r.isAtNext = r.at.line, next, false
	for _, root := range stream.Content {
		if !r.visit(root, "", yamlPosition{}) {
			return false
		}
	}
	return true
}

// visit reports false if it cannot tell where a wanted scalar is written, or what it holds.
func (r *yamlReader) visit(node *yaml.Node, key string, position yamlPosition) bool {
	if node == r.next {
		r.firstKey, r.isAtNext = key, true
	}
	if r.isAtNext {
		return true
	}
	if node.Anchor != "" {
		r.anchors[node.Anchor] = true
	}
	isCollection := node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode
	isBlock := node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
	r.hasCollection = r.hasCollection || isCollection
	r.hasNesting = r.hasNesting || position.inCollection && (isCollection || isBlock)
	if node.Kind == yaml.ScalarNode {
		return node.Line < r.firstLine || r.visitScalar(node, key, position)
	}

	isTop := !position.inCollection
	position.inCollection = true
	position.inFlow = node.Style&yaml.FlowStyle != 0
	for i, child := range node.Content {
		childKey, childPosition := "", position
		switch {
		case node.Kind != yaml.MappingNode:
		case i%2 == 0:
			childPosition.inKey = true
			if isTop && !r.isAtNext && child.Line >= r.firstLine {
				r.section = child.Value
				if name, _, _ := strings.Cut(child.Value, "."); tellsApp(name) { // Spring's may be written as spring.a.b
					r.Keys[name] = true
				}
			}
		case node.Content[i-1].Line < r.firstLine:
			childKey = r.firstKey
		default:
			childKey = node.Content[i-1].Value
		}
		if !r.visit(child, childKey, childPosition) {
			return false
		}
	}
	return true
}

func (r *yamlReader) visitScalar(node *yaml.Node, key string, position yamlPosition) bool {
	style := node.Style &^ yaml.TaggedStyle
	if r.NeedsYAML12 {
		node.Value = reveal(node.Value, style == yaml.DoubleQuotedStyle)
	}
	if !r.wanted(node.Value) {
		return true
	}
	r.at = r.at.moveTo(node.Line, node.Column)
	s, found := scalarAt(r.text, r.at.offset, node)
	if !found || r.NeedsYAML12 && isAltered(r.text[s.Start:s.End]) {
		return false
	}
	s.Value, s.Key, s.Section, s.style, s.position = node.Value, key, r.section, style, position
	r.Scalars = append(r.Scalars, s)
	return true
}

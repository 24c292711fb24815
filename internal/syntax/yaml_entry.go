package syntax

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxContextBytes keeps the work linear. A collection that is nested deeper is not cut.
const maxContextBytes = 16 << 10

// A yamlEntry is a value at which a piece can start.
type yamlEntry struct {
	node    *yaml.Node
	context string // the lines that open the collections around it
	at      yamlCursor
}

// behind returns the cursor with the line and column that it has at the start of a piece, after the anchors and the context.
// It leaves out the blanks that follow an empty value, since a tab cannot start a line.
func (c yamlCursor) behind(context string) yamlCursor {
	c.offset = skip(c.text, c.offset, " \t")
	c.line, c.column = 2+strings.Count(context, "\n"), len(context)-strings.LastIndexByte(context, '\n')
	return c
}

// lastEntry returns the last value within e that starts after from and before limit. Its node is nil if there is none.
func (e yamlEntry) lastEntry(from, limit yamlCursor) yamlEntry {
	opener := e.opener()
	if opener == "" || len(e.context) > maxContextBytes {
		return yamlEntry{}
	}
	for i, child := range slices.Backward(e.node.Content) {
		isKey := e.node.Kind == yaml.MappingNode && i%2 == 0
		// The place of an empty value is sure only if another entry follows.
		mayGoOn := isEmpty(child) && i == len(e.node.Content)-1
		if isKey || mayGoOn || limit.isBefore(child.Line, child.Column) {
			continue
		}
		inner := yamlEntry{child, e.context + opener, e.at.moveTo(child.Line, child.Column)}
		if last := inner.lastEntry(from, limit); last.node != nil {
			return last
		} else if inner.at.offset > from.offset {
			return inner
		}
		break
	}
	return yamlEntry{}
}

func isEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style&^yaml.TaggedStyle == 0
}

// opener returns the line that opens a collection like e up to a value, or "" if there is none.
func (e yamlEntry) opener() string {
	if e.node.Kind == yaml.DocumentNode {
		return "---\n"
	} else if len(e.node.Content) == 0 {
		return ""
	}
	column, hasBrace := e.opening()
	switch isMapping := e.node.Kind == yaml.MappingNode; {
	case e.node.Style&yaml.FlowStyle == 0 && isMapping:
		return strings.Repeat(" ", column-1) + "k:\n"
	case e.node.Style&yaml.FlowStyle == 0:
		return strings.Repeat(" ", column-1) + "-\n"
	case !isMapping:
		return e.padding() + "[\n"
	case hasBrace:
		return e.padding() + "{k:\n"
	default: // a pair without braces, as in [a: b]
		return ""
	}
}

// opening returns the column at which a collection starts after its own anchor and tag, and whether it has a brace of its own there.
func (e yamlEntry) opening() (column int, hasBrace bool) {
	if e.node.Line < e.at.line { // it is in the context
		return e.node.Column, true
	}
	rest, first := skipProperties(e.at.text[e.at.offset:]), e.node.Content[0]
	if start := e.at.advance(len(e.at.text) - len(rest)); start.isBefore(first.Line, first.Column) {
		return start.column, strings.HasPrefix(rest, "{")
	}
	return first.Column, false
}

// padding puts e at its column. That means nothing in a flow collection, whose lines may be very long.
func (e yamlEntry) padding() string {
	if strings.ContainsAny(e.context, "[{") {
		return " "
	}
	return strings.Repeat(" ", e.node.Column-1)
}

// blockBytes returns about how long e is if it is a block scalar, which may hold a whole document. Its piece then need not grow.
func (e yamlEntry) blockBytes() (size int) {
	if e.node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 || strings.TrimSpace(e.node.Value) == "" {
		return 0
	}
	_, body := cutYAMLLine(e.at.text[e.at.offset:])
	gap := leadingBlanks(body)
	indent := gap[len(strings.TrimRight(gap, " ")):]
	for line := range strings.Lines(body) {
		if indent == "" || !strings.HasPrefix(line, indent) && strings.TrimSpace(line) != "" {
			break
		}
		size += len(line)
	}
	return size
}

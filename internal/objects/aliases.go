package objects

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// A file's aliases may add maxAliasBytes, plus maxAliasGrowth times its own size. That is more than an API server takes in one object.
const (
	maxAliasBytes  = 4 << 20
	maxAliasGrowth = 10
)

var errAliases = fmt.Errorf("its aliases repeat too much text: a file may grow by %d MiB, plus %d times its size",
	maxAliasBytes>>20, maxAliasGrowth)

// An aliasBudget is the bytes that a file's aliases may still add. The YAML library counts aliases, and not their size.
type aliasBudget struct{ left int }

// spend takes what expanding root's aliases would add, without expanding them.
func (b *aliasBudget) spend(root *yaml.Node) error {
	if b.left < 0 {
		return errors.New("not read, because of the aliases above")
	}
	const nodeBytes = 16
	sizes := map[*yaml.Node]int{} // of the anchored nodes, which come before their aliases
	var size func(node *yaml.Node) int
	size = func(node *yaml.Node) int {
		if node.Kind == yaml.AliasNode && b.left >= 0 {
			b.left -= sizes[node.Alias]
			return sizes[node.Alias]
		}
		total := nodeBytes + len(node.Value)
		for _, child := range node.Content {
			total += size(child)
		}
		if node.Anchor != "" {
			sizes[node] = total
		}
		return total
	}
	size(root)
	if b.left < 0 {
		return errAliases
	}
	return nil
}

package pod

import "slices"

// A change is one JSON object before and after, cut down to the members that
// differ. It is what jsondiff compares. The zero value is no change.
type change struct {
	before, after map[string]any
}

// add records a member that was absent, null or empty.
func (c *change) add(key string, value any) {
	if c.after == nil {
		c.before, c.after = map[string]any{}, map[string]any{}
	}
	c.after[key] = value
}

func (c *change) set(key string, before, after any) {
	c.add(key, after)
	c.before[key] = before
}

func (c *change) nest(key string, inner change) {
	if inner.after != nil {
		c.set(key, inner.before, inner.after)
	}
}

// strings records a list of strings, which has no unknown fields to lose. Its
// old value is left out, so that the diff is one replacement and not one for each item.
func (c *change) strings(key string, before, after []string) {
	switch {
	case slices.Equal(before, after):
	case len(before) == 0:
		c.add(key, appendAny(nil, after))
	default:
		c.set(key, nil, appendAny(nil, after))
	}
}

// appendItems records items added to the end of a list. The items that it had stand as nulls on both sides.
func appendItems[T any](c *change, key string, had int, items []T) {
	switch {
	case len(items) == 0:
	case had == 0:
		c.add(key, appendAny(nil, items))
	default:
		before := make([]any, had, had+len(items))
		c.set(key, before, appendAny(before, items))
	}
}

func appendAny[T any](list []any, items []T) []any {
	list = slices.Grow(list, len(items))
	for _, item := range items {
		list = append(list, item)
	}
	return list
}

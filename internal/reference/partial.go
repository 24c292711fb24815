package reference

import "strings"

// MayBeOptional reports whether a reference that the kubelet has yet to complete may turn out to be optional, and not fields=all.
//
// Each $(VAR) in it is taken to fill the place where it stands. So one in the secret's name or in another option's value
// does not make it optional, and one that stands for an option, or for the value of optional, may.
func MayBeOptional(partial string) bool {
	partial, _, _ = strings.Cut(partial, "#")
	start := strings.IndexAny(partial, "?&") // the ? may be in a $(VAR)
	if start < 0 {
		return false
	}
	var o Options
	for pair := range strings.SplitSeq(partial[start+1:], "&") {
		name, value, _ := strings.Cut(pair, "=")
		if strings.Contains(name, "$(") {
			name, value = "optional", "true"
		} else if strings.Contains(value, "$(") {
			value = "true"
		}
		_ = o.set(name, value) // the runner reports what is malformed
	}
	return o.Optional && !o.AllFields
}

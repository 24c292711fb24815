package syntax

import "strings"

// Value is the format of a variable, an argument, or a string that a file's parser has decoded.
// Unless it has a syntax that ofValue knows, it gets a secret's exact bytes.
var Value = &Format{Fields: func(text string) []Field { return []Field{{End: len(text), Escape: exact}} }}

// ofValue returns the syntax of a value, and the value as that syntax is to read it, which has the same length.
func ofValue(value string) (*Format, string) {
	// A flag's name is no part of its value, as in --dsn=host=db.
	seen := value
	if name, rest, found := strings.Cut(value, "="); found && strings.HasPrefix(name, "-") && consistsOf(name, alphanumeric+"_.-") {
		seen = strings.Repeat(" ", len(name)+1) + rest
	}
	// The value may be the inside of a quoted string, which is not decoded.
	unquoted := strings.ReplaceAll(strings.ReplaceAll(seen, `\\`, "__"), `\"`, ` "`)
	pairs := ofPairs(seen)
	switch {
	case isJSON(seen):
		return JSON, seen
	case isJSON(unquoted):
		return JSON, unquoted
	case isJDBC(seen):
		return jdbc, seen
	case isJAAS(seen) && strings.Contains(seen, `=\"`):
		return escapedJAAS, seen
	case isJAAS(seen):
		return jaas, seen
	case pairs != nil:
		return pairs, seen
	case isLibpq(seen):
		return libpq, seen
	default:
		return url, value
	}
}

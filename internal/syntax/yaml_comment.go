package syntax

import (
	"iter"
	"strings"
)

// OutsideYAMLComments yields the parts of a text that may be something other than a comment, without parsing it.
// A # is text in a quoted or a block scalar, so it yields all that may be in one.
func OutsideYAMLComments(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		mayBeInBlock := false
		for text != "" {
			line, rest := cutYAMLLine(text)
			mayBeInBlock = mayBeInBlock && strings.HasPrefix(line, " ")
			if code := beforeYAMLComment(line); !mayBeInBlock && !strings.ContainsAny(code, `"'`) {
				line = code
			}
			if mayLeaveQuoteOpen(line) {
				yield(text)
				return
			} else if !yield(line) {
				return
			}
			mayBeInBlock = mayBeInBlock || strings.ContainsAny(line, "|>")
			text = strings.TrimLeft(rest, yamlBreaks)
		}
	}
}

func beforeYAMLComment(line string) string {
	if strings.HasPrefix(line, "#") {
		return ""
	}
	return line[:seekText(line, 0, " #")]
}

// mayLeaveQuoteOpen reports whether a line has a quote where a scalar could start, and does not close it.
func mayLeaveQuoteOpen(line string) bool {
	for at := seek(line, 0, `"'`); at < len(line); at = seek(line, at+1, `"'`) {
		if at > 0 && strings.IndexByte(" \t[{,:?", line[at-1]) < 0 {
			continue
		}
		if _, closes := skipQuotedScalar(line[at:]); !closes {
			return true
		}
	}
	return false
}

package syntax

import "strings"

// noPlaceholder is for a reader that expands ${…} after it has parsed a value, so that no escape can hide one.
var noPlaceholder = only(func(secret string) bool { return !strings.Contains(secret, "${") },
	Refusal{"the secret has ${, which this file's reader would expand", fixFile})

var inPlaceholder = without("{}", Refusal{"the secret has a brace, and the reference is inside ${…}", "move it out of the ${…}"})

// expanding returns fields for a format whose reader may expand ${…}, as Spring, Log4j and Hadoop do.
// The reader is taken to do so if always is set, or if the author has written a placeholder.
func expanding(fields func(string) []Field, always bool) func(string) []Field {
	return func(text string) []Field {
		all := fields(text)
		if !always && !strings.Contains(text, "${") {
			return all
		}
		for i, f := range all {
			check := noPlaceholder
			if value := text[f.Start:f.End]; strings.HasPrefix(value, "${") && seek(value, 0, "}") == len(value)-1 {
				check = inPlaceholder
			}
			all[i].Escape = then(check, f.Escape)
			if f.Rewrite != nil {
				all[i].Rewrite = then(check, f.Rewrite)
			}
		}
		return all
	}
}

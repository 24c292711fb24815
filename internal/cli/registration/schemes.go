package registration

import (
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
)

// Every scheme in the CEL comes from reference.Schemes, through this file.

func schemeNames() (names []string) {
	for _, scheme := range reference.Schemes {
		names = append(names, strings.TrimSuffix(scheme, "://"))
	}
	return names
}

// anyScheme matches a scheme's name: (sm|pm|berglas).
func anyScheme() string { return "(" + strings.Join(schemeNames(), "|") + ")" }

// referencePattern finds a reference, whole or inside a longer value, but not Spring's sm:// and ${sm://…}.
func referencePattern() string {
	var alternatives []string
	for _, scheme := range reference.Schemes {
		if !reference.Is(scheme) {
			scheme += `\s*[^\s\x00]`
		}
		alternatives = append(alternatives, scheme)
	}
	return `(^|[^A-Za-z0-9{])(?i:` + strings.Join(alternatives, "|") + `)`
}

// inlinePattern finds the start of $(REFERENCE), also percent-encoded.
func inlinePattern() string { return `(?i:([(]|%28)` + anyScheme() + `(:|%3a))` }

// fragmentPattern finds the start of a scheme that $(VAR) may complete.
func fragmentPattern() string {
	var prefixes []string
	for _, name := range schemeNames() {
		prefixes = append(prefixes, name[:1]+"["+name[1:]+"]*")
	}
	return `(^|[^!-(*-~])(?i:` + strings.Join(prefixes, "|") + `)[:/]*([$][(]|[^ -~]| *(\x00|$))`
}

// A family is the schemes whose names differ only in their first letter, such as sm and pm. One pass of the guard finds them all.
type family struct{ initials, rest string }

func families() (all []family) {
	for _, name := range schemeNames() {
		if i := slices.IndexFunc(all, func(f family) bool { return f.rest == name[1:] }); i >= 0 {
			all[i].initials += name[:1]
		} else {
			all = append(all, family{name[:1], name[1:]})
		}
	}
	return all
}

// name is that of the family's first scheme.
func (f family) name() string { return f.initials[:1] + f.rest }

// pattern matches the family's names in either case.
func (f family) pattern() bytePattern {
	p := bytePattern{f.initials + strings.ToUpper(f.initials)}
	for _, letter := range strings.Split(f.rest, "") {
		p = append(p, letter+strings.ToUpper(letter))
	}
	return p
}

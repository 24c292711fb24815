package register

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
)

// Every scheme in the CEL comes from reference.Schemes, through this file.

func schemeName(scheme string) string { return strings.TrimSuffix(scheme, "://") }

// eachScheme returns a regular expression with one alternative for each scheme, which ignores case.
func eachScheme(pattern func(scheme string) string) string {
	var alternatives []string
	for _, scheme := range reference.Schemes {
		alternatives = append(alternatives, pattern(scheme))
	}
	return "(?i:" + strings.Join(alternatives, "|") + ")"
}

// These expressions match what stands before a scheme that is ours. They mirror isBare in package reference.
// They do not use (?i), under which ſ would count as a letter.
const (
	beforeAny = `^|[^[:alnum:]{+.-]|%24%28` + // not ssm://
		`|(^|[^[:alnum:]])[+.-]` + // ${X:-sm://, and not aws+sm://
		`|[$][{]\w+[+.-]` + // the shell's ${X-sm://
		`|(^|[^$4]|(^|[^2])4|(^|[^%])24)([{]|%7[Bb])` + // not Spring's ${sm://, whose $ may be %24
		`|(^|[[:^graph:]"\x27\x60=,>[]|\\[nt])-[A-Za-z]` // mysql -psm://, where a word or a value starts
	beforeEncoded = `[+]` + // a space
		`|%([^27].|2[^BDEbde]|7[^Bb])|(^|[^[:alnum:]]|[$][{]\w+)%2.` + // an escape, and not aws%2Bsm%3A
		`|00[23].` // JSON's \u003d
)

// ours returns a regular expression for a scheme that is not someone else's. moreBefore adds alternatives to beforeAny.
// plain matches a scheme with its :// and what follows, and encoded matches the ways to percent-encode the :// after a name.
func ours(moreBefore, plain, encoded string) string {
	return fmt.Sprintf("(%[1]s)%[2]s|(%[1]s|%[3]s)%[4]s(?i:%[5]s)",
		beforeAny+moreBefore, plain, beforeEncoded, eachScheme(schemeName), encoded)
}

// anyMention is a short expression that matches wherever a scheme is, and in some other places.
func anyMention() string {
	var endings []string
	for _, f := range families() {
		endings = append(endings, f.name[1:])
	}
	return "(?i)(" + strings.Join(endings, "|") + `)[:%][/3%\\]`
}

// referenceStart does not match Spring's bare sm://.
func referenceStart(scheme string) string {
	if reference.Is(scheme) {
		return scheme
	}
	return scheme + `\s*[^\s\x00]`
}

// namePrefix matches each prefix of the name, and a little more: b[erglas]*.
func namePrefix(scheme string) string { return scheme[:1] + "[" + schemeName(scheme)[1:] + "]*" }

// A family is the schemes whose names differ only in their first letter, such as sm and pm. One pass of the guard finds them all.
type family struct {
	name    string      // of the first
	pattern bytePattern // for all the names, in either case
}

// isLong reports whether the name is rare enough to look for without its ://.
func (f family) isLong() bool { return len(f.name) > 4 }

// placedAt places the family's names after one byte, which is at offset, and before a spelling of their ://.
func (f family) placedAt(offset int, spelling bytePattern) placed {
	return placed{slices.Concat(bytePattern{anyByte}, f.pattern, spelling), offset}
}

func families() (all []family) {
	for _, scheme := range reference.Schemes {
		f := family{name: schemeName(scheme)}
		for letter := range strings.SplitSeq(f.name, "") {
			f.pattern = append(f.pattern, letter+strings.ToUpper(letter))
		}
		if i := slices.IndexFunc(all, func(other family) bool { return other.name[1:] == f.name[1:] }); i >= 0 {
			all[i].pattern[0] += f.pattern[0]
		} else {
			all = append(all, f)
		}
	}
	return all
}

package runner

import (
	"errors"
	"slices"
	"strings"
)

// maxEntryBytes is Linux's MAX_ARG_STRLEN: the most that NAME=VALUE and its closing NUL may take.
const maxEntryBytes = 128 << 10

// A value is a variable's or an argument's text, in parts.
type value []part

// A part is what a source delivers or, if it has none, text that stays.
type part struct {
	source *source
}

func (v value) holdsSecret() bool {
	return slices.ContainsFunc(v, func(p part) bool { return p.source != nil })
}

// text reports false if the variable is to be unset.
func (v value) text() (text string, present bool) { return v[0].source.text, v[0].source.present }

func (v value) subject(string) string { return v[0].source.String() }

// checkFits refuses what execve would, with a better reason.
func checkFits(name, text string) error {
	const wayOut = "; add ?destination=tempfile to get it as a file"
	switch {
	case strings.Contains(text, "\x00"):
		return errors.New("the value holds a NUL byte, which no variable or argument can" + wayOut)
	case len(name)+len("=")+len(text) >= maxEntryBytes:
		return errors.New("the value is too long for a variable or an argument, which Linux limits to 128 KiB" + wayOut)
	}
	return nil
}

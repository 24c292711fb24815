package syntax

import (
	"slices"
	"strings"
	"unicode"
)

// These are strings of NAME=VALUE; pairs. None is ever percent-decoded.
var (
	// jdbc is jdbc:sqlserver://HOST;password={a}}b}.
	jdbc = &Format{Name: "sqlserver-jdbc", Fields: func(text string) []Field { return braced.fields(text, seek(text, 0, ";")) }}
	// odbc is Driver={…};PWD={a}}b}.
	odbc = &Format{Name: "odbc", Fields: func(text string) []Field { return braced.fields(text, 0) }}
	// adoNet is Server=HOST;Password="a""b".
	adoNet = &Format{Name: "adonet", Fields: func(text string) []Field { return doubleQuoted.fields(text, 0) }}
)

// A quoting is how one kind of string quotes a value. Inside, the closing quote is doubled.
type quoting struct {
	openers, closers string // in pairs; a value that needs quotes gets the first
	canStandBare     func(value string) bool
}

var (
	braced = quoting{"{", "}", func(value string) bool { return isBareProperty(value) && !strings.ContainsAny(value, "{}") }}

	doubleQuoted = quoting{`"'`, `"'`, func(value string) bool {
		return isBareProperty(value) && strings.Trim(value, `"'`) == value && !strings.HasPrefix(value, "=")
	}}
)

func isBareProperty(value string) bool {
	return strings.TrimSpace(value) == value && !strings.Contains(value, ";") && !strings.ContainsFunc(value, unicode.IsControl)
}

func isJDBC(value string) bool {
	rest, found := strings.CutPrefix(strings.TrimPrefix(strings.TrimSpace(value), "jdbc:"), "sqlserver://")
	return found && hasProperty(rest[:seek(rest, 0, "/?@")])
}

func isODBC(value string) bool {
	return isADONet(strings.TrimPrefix(value, "odbc:")) && (strings.HasPrefix(value, "odbc:") || hasKey(value, "driver", "dsn", "filedsn"))
}

// isADONet wants a password among other pairs, on one line. Azure's strings, which have keys in its place, have no quoting.
func isADONet(value string) bool {
	first, _, _ := strings.Cut(value, "=")
	isPairs := consistsOf(first, alphanumeric+" _") && hasProperty(value) && !strings.Contains(strings.TrimSpace(value), "\n")
	return isPairs && hasKey(value, "password", "pwd")
}

func hasKey(value string, keys ...string) bool {
	for pair := range strings.SplitSeq(value, ";") {
		if key, _, found := strings.Cut(pair, "="); found && slices.Contains(keys, strings.ToLower(strings.TrimSpace(key))) {
			return true
		}
	}
	return false
}

func (q quoting) inside(closer string) Escape {
	return then(without("\x00", Refusal{"the secret has a NUL byte, which a connection string cannot hold", fixFile}),
		replacing(closer, closer+closer))
}

func (q quoting) fields(text string, at int) (fields []Field) {
	opener, closer := q.openers[:1], q.closers[:1]
	bare := only(q.canStandBare, Refusal{
		"the reference shares an unquoted value with other text, and the secret needs quotes", "put the value between " + opener + " and " + closer,
	})
	quote := unless(q.canStandBare, quoted(opener, q.inside(closer), closer))
	for at = seek(text, at, "="); at < len(text); at = seek(text, at, "=") {
		start := skip(text, at+1, " ")
		if i := strings.Index(q.openers, text[start:min(start+1, len(text))]); i >= 0 && start < len(text) {
			at = seekUndoubled(text, start+1, q.closers[i:i+1])
			fields = append(fields, Field{Start: start + 1, End: at, Escape: q.inside(q.closers[i : i+1]), Opaque: true})
			continue
		}
		at = seek(text, start, ";")
		end := start + len(strings.TrimRight(text[start:at], blanks))
		fields = append(fields, Field{Start: start, End: end, Escape: bare, Rewrite: quote, Opaque: true})
	}
	return fields
}

package syntax

import (
	"slices"
	"strings"
	"unicode"
)

// These are strings of NAME=VALUE; pairs. None is ever percent-decoded.
var (
	// jdbc is any text that has jdbc:sqlserver://HOST;password={a}}b} in it, such as a JVM's flags.
	jdbc = &Format{Name: "sqlserver-jdbc", Fields: jdbcFields, Elsewhere: exact}
	// odbc is Driver={…};PWD={a}}b}.
	odbc = &Format{Name: "odbc", Fields: odbcQuoting.fields}
	// adoNet is Server=HOST;Password="a""b".
	adoNet = &Format{Name: "adonet", Fields: adoNetQuoting.fields}
)

// A quoting is how one kind of string quotes a value. Inside, the closing quote is doubled.
type quoting struct {
	openers, closers string // in pairs; a value that needs quotes gets the first
	// isMisread reports whether the reader would take a part of a bare value for syntax.
	// A value that can stand bare does, because old drivers have no doubling, or no quotes at all.
	isMisread func(value string) bool
}

var (
	jdbcQuoting = quoting{"{", "}", func(value string) bool { return strings.Contains(value, "{") }}
	odbcQuoting = quoting{"{", "}", func(value string) bool { return strings.HasPrefix(value, "{") }}

	adoNetQuoting = quoting{`"'`, `"'`, func(value string) bool {
		return strings.Trim(value, `"'`) != value || strings.HasPrefix(value, "=")
	}}
)

func isJDBC(value string) bool { return seekJDBC(value, 0) < len(value) }

// seekJDBC returns the offset of the first ; of the next JDBC string, or the text's length. jTDS's strings have no quoting.
func seekJDBC(text string, at int) int {
	for at = seekText(text, at, "://"); at < len(text); at = seekText(text, at, "://") {
		scheme := schemeBefore(text, at)
		at += len("://")
		// Without jdbc:, it is Prisma's copy of this syntax, or else an ordinary URL.
		isSQLServer := scheme == "jdbc:sqlserver" || scheme == "sqlserver" && userinfoEnd(text, at) == at
		if end := seek(text, at, ";/"+urlEnds); isSQLServer && strings.HasPrefix(text[end:], ";") {
			return end
		}
	}
	return at
}

func jdbcFields(text string) (fields []Field) {
	if !isJDBC(text) {
		return jdbcQuoting.fields(text) // the option encode chose the format, and the scheme is in a variable
	}
	for at := seekJDBC(text, 0); at < len(text); at = seekJDBC(text, at) {
		for strings.HasPrefix(text[at:], ";") {
			at = skip(text, at+1, alphanumeric+" ")
			if strings.HasPrefix(text[at:], "=") {
				field, end := jdbcQuoting.field(text, at+1, jdbcValueEnd(text, at+1))
				fields, at = appendField(fields, text, field), skip(text, end, " ")
			}
		}
	}
	return fields
}

// jdbcValueEnd takes a space for a part of the value in applicationName=My App;, and for the string's end in user=app -Da=b.
func jdbcValueEnd(text string, at int) int {
	if end := seek(text, at, ";=\n\"'"); strings.HasPrefix(text[end:], ";") {
		return end
	}
	return seek(text, at, ";"+urlEnds)
}

// ofPairs returns odbc or adoNet for one line of pairs that name a database and a password, and otherwise nil.
// Other such strings, as Azure's with their keys and PDO's with their prefixes, have no quoting that we know.
func ofPairs(value string) *Format {
	value, hasPrefix := strings.CutPrefix(strings.TrimSpace(value), "odbc:")
	first, _, _ := strings.Cut(value, "=")
	hasFlags := strings.Contains(value, " --") || strings.Contains(value, " -D")
	if !consistsOf(first, alphanumeric+" _") || hasFlags || strings.Contains(value, "\n") {
		return nil
	}
	password, hasPassword := property(value, "password", "pwd")
	_, hasDriver := property(value, "driver", "dsn", "filedsn")
	_, hasServer := property(value, "server", "data source", "datasource", "host", "address", "addr", "initial catalog", "database")
	switch {
	case hasPassword && (hasPrefix || hasDriver || hasServer && strings.HasPrefix(password, "{")):
		return odbc
	case hasPassword && hasServer:
		return adoNet
	default:
		return nil
	}
}

// property returns the value of the first pair that has one of the names.
func property(pairs string, names ...string) (value string, found bool) {
	for pair := range strings.SplitSeq(pairs, ";") {
		name, value, found := strings.Cut(pair, "=")
		if found && slices.Contains(names, strings.ToLower(strings.TrimSpace(name))) {
			return strings.TrimSpace(value), true
		}
	}
	return "", false
}

func (q quoting) fields(text string) (fields []Field) {
	for at := 0; at < len(text); at++ {
		end := seek(text, at, "=;")
		field := Field{Start: at, End: end, Escape: exact, Opaque: true} // with no name, a secret brings its own pairs
		if strings.HasPrefix(text[end:], "=") {
			field, end = q.field(text, end+1, seek(text, end, ";"))
		}
		fields, at = appendField(fields, text, field), seek(text, end, ";")
	}
	return fields
}

// field reads the value that follows an =, and returns where it ends. If it has no quotes, that is at bareEnd.
func (q quoting) field(text string, at, bareEnd int) (f Field, end int) {
	start := skip(text[:bareEnd], at, blanks)
	for i := range q.openers {
		if closer := q.closers[i : i+1]; strings.HasPrefix(text[start:], q.openers[i:i+1]) {
			end = seekUndoubled(text, start+1, closer)
			return Field{Start: start + 1, End: end, Escape: doubling(closer), Opaque: true}, min(end+1, len(text))
		}
	}
	opener, closer := q.openers[:1], q.closers[:1]
	return Field{
		Start: start, End: start + len(strings.TrimRight(text[start:bareEnd], blanks)), Opaque: true,
		Rewrite: unless(q.canStandBare, quoted(opener, doubling(closer), closer)),
		Escape: only(q.canStandBare, Refusal{
			"the secret needs quotes, and its reference shares an unquoted value with other text",
			"put the value between " + opener + " and " + closer,
		}),
	}, bareEnd
}

func (q quoting) canStandBare(value string) bool {
	hasSeparator := strings.Contains(value, ";") || strings.ContainsFunc(value, unicode.IsControl)
	return !hasSeparator && strings.TrimSpace(value) == value && !q.isMisread(value)
}

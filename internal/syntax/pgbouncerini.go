package syntax

import "strings"

// pgBouncerINI takes the rest of a line as it is. Its connection strings look like libpq's, but double a quote and have no backslashes.
var pgBouncerINI = &Format{Name: "pgbouncer-ini", Files: []string{"pgbouncer.ini", "pgbouncer/*.ini"}, Fields: func(text string) []Field {
	return iniValues(text, func(section string, start, end int) []Field {
		// A file that pgbouncer.ini includes may have no section of its own.
		hasPairs := section != "pgbouncer" && strings.Contains(text[start:end], "=")
		if hasPairs {
			return pgBouncerPairs(text[:end], start)
		}
		return []Field{{Start: start, End: end, Escape: restOfLine, Opaque: true}}
	})
}}

var (
	pgBouncerQuoted = then(oneINILine, doubling("'"))
	pgBouncerValue  = then(
		only(func(value string) bool { return value != "" },
			Refusal{"the secret is empty, which PgBouncer takes for a syntax error", "remove this setting from the line"}),
		unless(isPgBouncerWord, quoted("'", pgBouncerQuoted, "'")))
	pgBouncerBare = only(isPgBouncerWord, Refusal{
		"the reference shares an unquoted value with other text, and the secret has white space or a quote",
		"put the value between single quotes",
	})
)

func isPgBouncerWord(value string) bool { return !strings.ContainsAny(value, blanks+"\v\f\x00'") }

func pgBouncerPairs(line string, at int) (fields []Field) {
	for at = seek(line, at, "="); at < len(line); at = seek(line, at, "=") {
		start := skip(line, at+1, " ")
		var f Field
		if strings.HasPrefix(line[start:], "'") {
			f = Field{Start: start + 1, End: seekUndoubled(line, start+1, "'"), Escape: pgBouncerQuoted, Opaque: true}
		} else {
			f = Field{Start: start, End: seek(line, start, " "), Escape: pgBouncerBare, Rewrite: pgBouncerValue, Opaque: true}
		}
		fields = append(fields, f)
		at = f.End
	}
	return fields
}

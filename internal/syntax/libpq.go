package syntax

import (
	"slices"
	"strings"
)

// libpq is PostgreSQL's string of keywords: host=db password='it\'s'.
var libpq = &Format{Name: "libpq", Fields: func(text string) []Field {
	fields, _ := readLibpq(text)
	return fields
}}

var (
	libpqText   = without("\x00", Refusal{"the secret has a NUL byte, which a connection string cannot hold", fixFile})
	libpqQuoted = then(libpqText, replacing(`\`, `\\`, `'`, `\'`))
	// libpq takes a backslash before white space too, but pgx does not.
	libpqBare = only(isLibpqWord, Refusal{
		"the reference shares an unquoted value with other text, and the secret has white space, a quote or a backslash",
		"put the value between single quotes",
	})
)

func isLibpqWord(value string) bool { return !strings.ContainsAny(value, blanks+"\v\f\x00'\\") }

// isLibpq wants two pairs on one line, one of them a keyword that little else has. A lone password=… could be anything.
func isLibpq(value string) bool {
	_, keys := readLibpq(value)
	isTelling := func(key string) bool {
		return slices.Contains([]string{"host", "hostaddr", "dbname", "sslmode", "service"}, key)
	}
	return len(keys) > 1 && slices.ContainsFunc(keys, isTelling) && !strings.Contains(strings.TrimSpace(value), "\n")
}

// readLibpq returns nothing unless the whole text is pairs.
func readLibpq(text string) (fields []Field, keys []string) {
	quote := unless(func(value string) bool { return value != "" && isLibpqWord(value) }, quoted("'", libpqQuoted, "'"))
	for at := skip(text, 0, blanks); at < len(text); at = skip(text, at, blanks) {
		end := skip(text, at, alphanumeric+"_")
		equals := skip(text, end, blanks)
		if end == at || !strings.HasPrefix(text[equals:], "=") {
			return nil, nil
		}
		keys = append(keys, text[at:end])
		start := skip(text, equals+1, blanks)
		if strings.HasPrefix(text[start:], "'") {
			end = seekUnescaped(text, start+1, "'")
			fields = append(fields, Field{Start: start + 1, End: end, Escape: libpqQuoted, Opaque: true})
			at = min(end+1, len(text))
		} else {
			at = seekUnescaped(text, start, blanks)
			fields = append(fields, Field{Start: start, End: at, Escape: libpqBare, Rewrite: quote, Opaque: true})
		}
	}
	return fields, keys
}

package syntax

import "strings"

// pgBouncer is PgBouncer's auth_file, whose lines are "USER" "PASSWORD". A string may have line breaks.
var pgBouncer = &Format{Name: "pgbouncer", Files: []string{"userlist.txt"}, Fields: pgBouncerFields}

func pgBouncerFields(text string) (fields []Field) {
	escape := doubling(`"`)
	// PgBouncer skips a line that starts with a semicolon, and whatever follows a password.
	for at := skip(text, 0, blanks); at < len(text); at = skip(text, seek(text, at, "\n"), blanks) {
		for n := 0; n < 2 && strings.HasPrefix(text[at:], `"`); n++ {
			end := seekUndoubled(text, at+1, `"`)
			fields = appendField(fields, text, Field{Start: at + 1, End: end, Escape: escape, Opaque: true})
			at = seek(text, min(end+1, len(text)), "\"\n")
		}
	}
	return fields
}

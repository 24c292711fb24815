package syntax

import (
	"strings"
	"unicode"
)

// mysql is an option file of MySQL or MariaDB: password = "it's".
var mysql = &Format{Name: "mysql", Files: []string{"*.cnf"}, Fits: isMySQL, Fields: mysqlFields}

// mysqlExporter is Prometheus's mysqld_exporter, which reads the same file with go-ini and then expands variables.
var mysqlExporter = &Format{Files: []string{"cnf/my.cnf", "exporter/*.cnf", "*exporter*.cnf"}, Fits: isMySQL, Fields: mysqlExporterFields}

func mysqlExporterFields(text string) []Field {
	isPlain := func(secret string) bool {
		return !strings.ContainsAny(secret, "\\$`") && !strings.ContainsFunc(secret, unicode.IsControl)
	}
	readsAlike := only(isPlain,
		Refusal{"the secret has a control character or one of \\$`, which mysqld_exporter would misread",
			"give it the variable MYSQLD_EXPORTER_PASSWORD instead, or add encode=mysql if MySQL's own programs read this file"})
	fields := mysqlFields(text)
	for i := range fields {
		if fields[i].Escape = then(readsAlike, fields[i].Escape); fields[i].Rewrite != nil {
			fields[i].Rewrite = then(readsAlike, fields[i].Rewrite)
		}
	}
	return fields
}

const (
	// The reader takes the file for Latin-1, where 0xA0 is white space. In UTF-8 that is the last byte of à, among others.
	mysqlBlanks = blanks + "\v\f\xa0"
	// mysqlMaxLine is the size of the reader's buffer. It takes the rest of a longer line for another option.
	mysqlMaxLine = 4094
)

var errMySQLShared = Refusal{
	`the reference shares an unquoted value with other text, and the secret has white space, a quote or one of \#`,
	"put the value between double quotes",
}

// isMySQL wants a group that one of MySQL's programs reads. OpenSSL and ProxySQL name their files *.cnf too.
func isMySQL(content string) bool {
	return hasLine(strings.ToLower(content), "[client", "[mysql", "[mariadb", "[mariabackup", "[xtrabackup", "[galera]", "[sst]")
}

func mysqlFields(text string) (fields []Field) {
	for at, line := range lines(text) {
		line = line[:mysqlCommentStart(line)]
		name, value, found := strings.Cut(line, "=")
		if !found || !mayHoldReference(value) || strings.ContainsAny(name, ";[!") {
			continue
		}
		value = strings.TrimLeft(value, blanks)
		column := len(line) - len(value)
		fields = append(fields, mysqlField(at+column, strings.TrimRight(value, blanks), mysqlMaxLine-column))
	}
	return fields
}

// mysqlCommentStart returns the offset of the first # outside quotes, or the line's length.
func mysqlCommentStart(line string) int {
	at := seek(line, 0, `#"'`)
	for at < len(line) && line[at] != '#' {
		closing := seekUnescaped(line, at+1, line[at:at+1])
		at = seek(line, min(closing+1, len(line)), `#"'`)
	}
	return at
}

// mysqlField returns the field of a value, which may grow to maxBytes.
func mysqlField(start int, value string, maxBytes int) Field {
	fitsLine := func(quotes int) Escape {
		return only(func(text string) bool { return len(text)+quotes <= maxBytes },
			Refusal{"the secret is too long for a line of an option file, which has at most 4 KiB", fixFile})
	}
	end := start + len(value)
	isQuoted := func(quote string) bool {
		return strings.HasPrefix(value, quote) && seekUnescaped(value, 1, quote) == len(value)-1
	}
	switch {
	case isQuoted(`"`):
		escape := then(backslashDouble, fitsLine(2))
		return Field{Start: start + 1, End: end - 1, Escape: escape, ForJSON: escape}
	case isQuoted(`'`):
		return Field{Start: start + 1, End: end - 1, Escape: then(backslashSingle, fitsLine(2))}
	}
	canBeShared := func(secret string) bool {
		if !strings.HasSuffix(value, "x") {
			secret += "x" // the author's text follows, so nothing is trimmed
		}
		return isMySQLWord(secret)
	}
	return Field{
		Start: start, End: end,
		Escape:  then(only(canBeShared, errMySQLShared), fitsLine(0)),
		Rewrite: then(unless(isMySQLWord, quoted(`"`, backslashDouble, `"`)), fitsLine(0)),
	}
}

func isMySQLWord(value string) bool {
	isTrimmed := value != "" && (skip(value, 0, mysqlBlanks) > 0 || skip(value, len(value)-1, mysqlBlanks) == len(value))
	return !isTrimmed && !strings.ContainsAny(value, `#"'\`) && !strings.ContainsFunc(value, unicode.IsControl)
}

package syntax

import (
	"strings"
	"unicode"
)

var (
	// ini is an INI file whose reader is not known. Nothing is escaped, since no escape is common to the dialects.
	ini = &Format{Name: "ini", Files: []string{"*.ini"}, Fields: iniFields}
	// cfg is INI only if it starts with a section, which haproxy.cfg and zoo.cfg do not.
	cfg = &Format{Files: []string{"*.cfg"}, Fits: startsWithSection, Fields: iniFields}
	// odbcINI is read by unixODBC, which takes the rest of a line as it is.
	odbcINI = &Format{Files: []string{"odbc.ini", ".odbc.ini", "odbcinst.ini"}, Fields: func(text string) []Field {
		return iniValues(text, func(_ string, start, end int) []Field { return []Field{{Start: start, End: end, Escape: restOfLine}} })
	}}
)

var (
	errINIDialect = Refusal{
		`the secret has a quote, a control character, white space at an end or one of %\$#;&|^~!(), on which INI's dialects disagree`,
		"name the reader: encode=configparser for Python, encode=go-ini, encode=php-ini or encode=toml; else encode=url in a URL, or raw",
	}
	// configparser, which needs %%, keeps quotes. So it is not the reader where the author has written them.
	iniSingle = only(func(secret string) bool {
		return isRestOfLine(secret) && !containsAny(secret, `"`, "'", "`", `\`, "#", ";", "${") && !hasINIVariable(secret)
	}, errINIDialect)
	iniDouble = then(iniSingle, without("$", errINIDialect))
	// PHP computes a|b, (a) and !a. It reports a later ! or = as a syntax error, and other readers' passwords often have those.
	iniBare = then(iniDouble, only(func(secret string) bool {
		return !strings.ContainsAny(secret, "%&|^()") && skip(secret, 0, "!~") == 0
	}, errINIDialect))

	oneINILine = without("\r\n\x00", Refusal{"the secret has a line break or a NUL byte, which this file cannot hold", fixFile})
	restOfLine = only(isRestOfLine,
		Refusal{"the secret has a control character, or white space at an end, which this file cannot hold", fixFile})
)

// isRestOfLine reports whether a value survives a reader that trims its line.
func isRestOfLine(value string) bool {
	return value == strings.TrimSpace(value) && !strings.ContainsFunc(value, unicode.IsControl)
}

// hasINIVariable reports whether a value has %(name)s.
func hasINIVariable(value string) bool {
	_, rest, _ := strings.Cut(value, "%(")
	return strings.Contains(rest, ")s")
}

func startsWithSection(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' && line[0] != ';' {
			return line[0] == '[' && strings.HasSuffix(line, "]")
		}
	}
	return false
}

func iniFields(text string) []Field {
	return iniValues(text, func(_ string, start, end int) []Field {
		escape := iniBare
		if strings.HasPrefix(text[start:end], `"`) {
			escape = iniDouble
		} else if strings.HasPrefix(text[start:end], "'") {
			escape = iniSingle
		}
		return []Field{{Start: start, End: end, Escape: escape}}
	})
}

// iniValues collects the fields that read finds in each value, which is the trimmed rest of a line after its = or colon.
// If a field runs past that line, reading goes on after it.
func iniValues(text string, read func(section string, start, end int) []Field) (fields []Field) {
	section := ""
	for at := skip(text, 0, blanks); at < len(text); at = skip(text, at, blanks) {
		end := seek(text, at, "\n")
		sign := seek(text[:end], at, "=:")
		isComment := text[at] == '#' || text[at] == ';'
		if text[at] == '[' {
			section = text[at+1 : seek(text[:end], at, "]")]
		} else if !isComment && sign < end {
			start := skip(text[:end], sign+1, blanks)
			for _, f := range read(section, start, start+len(strings.TrimRight(text[start:end], blanks))) {
				fields = appendField(fields, text, f)
				end = max(end, f.End)
			}
		}
		at = seek(text, end, "\n")
	}
	return fields
}

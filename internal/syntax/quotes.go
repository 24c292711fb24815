package syntax

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

// These are the general rules for a text whose reader is not known. They go by the quotes on the reference's own line.

// expansions open a variable or a template in one reader or another, between any quotes.
var expansions = []string{"${", "$(", "%{", "%(", "{{"}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// unquoted refuses all that a shell would run or expand, since a shell may source any file.
func (d dialect) unquoted(fix func() string) Escape {
	return d.spelt(func(secret string) (string, error) {
		if isDotenvWord(secret) && !hasBraceList(secret) && !containsAny(secret, d.bare) {
			return secret, nil
		}
		return "", Refusal{"the reference has no quotes that the file's reader is known to remove, and the secret has white space, " +
			"a control character, a quote, a leading ~, a list in braces or one of " + listed(`\ $ # ; < > & | ( )`, d.bare), fix()}
	})
}

// between refuses what could end or escape the quotes around inside, or those within it, or be expanded there.
func (d dialect) between(quote byte, inside string) Escape {
	special, fix := slices.Concat([]string{`\`, "'"}, expansions, d.single), fixFile
	if quote == '"' {
		special = slices.Concat([]string{`\`, `"`}, d.double)
		fix = "add encode=json"
		if !d.isLiteral {
			special = append(special, "$", "`", "#{", "#@", "%{", "%(", "{{")
			fix = "use single quotes if the app removes them, or else add encode=json if it expands nothing between double quotes"
		}
	}
	for _, inner := range []string{"'", `"`} {
		if strings.Contains(inside, inner) {
			special = append(special, inner)
		}
	}
	holds := func(secret string) bool {
		return !containsAny(secret, special) && !strings.ContainsFunc(secret, unicode.IsControl)
	}
	return d.spelt(only(holds, Refusal{"the secret could end or escape its quotes, or be expanded there: " +
		"it has a control character or one of " + strings.Join(special, " "), fix}))
}

func listed(first string, more []string) string {
	return strings.Join(append([]string{first}, more...), " ")
}

func (d dialect) spelt(check Escape) Escape {
	if d.spell == nil {
		return check
	}
	return then(check, d.spell)
}

func (d dialect) fields(text string) (fields []Field) {
	if consistsOf(text, "x\r\n") { // secrets and nothing else, such as a certificate and its key
		return []Field{{End: len(text), Escape: exact, Opaque: true}}
	}
	closer := "" // of the here-document or the string that an earlier line has opened
	for at, line := range lines(text) {
		if closer == "" && mayHoldReference(line) {
			for _, f := range d.lineFields(line) {
				f.Start, f.End = at+f.Start, at+f.End
				fields = append(fields, f)
			}
		}
		closer = closerAfter(line, closer)
	}
	return fields
}

func (d dialect) lineFields(line string) (fields []Field) {
	switch trimmed := strings.Trim(line, blanks); {
	case consistsOf(trimmed, "x"):
		return []Field{{End: len(line), Escape: unless(isPEM, d.format().Elsewhere), Opaque: true}}
	case strings.HasPrefix(trimmed, "export ") && consistsOf(trimmed[len("export "):seek(trimmed, 0, "=")], alphanumeric+"_"):
		return dotenvFields(line)
	}
	for start, end := range quotedSpans(line) {
		quote, inside := line[start-1], line[start:end]
		if end == len(line) || quote == '\'' && strings.Contains(inside, `\'`) { // readers disagree on whether \' ends the string
			break
		}
		if mayHoldReference(inside) && !isScriptAt(line, start-1) {
			fields = append(fields, Field{Start: start, End: end, Escape: d.between(quote, inside), beforeShell: quotedTwice})
		}
	}
	return fields
}

// quotedSpans yields the start and the end of each string on a line, without its quotes. One that is not closed ends with the line.
func quotedSpans(line string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for at := seekUnescaped(line, 0, `"'`); at < len(line); {
			end := seekUnescaped(line, at+1, line[at:at+1])
			if !yield(at+1, end) {
				return
			}
			at = seekUnescaped(line, end+1, `"'`)
		}
	}
}

// isScriptAt reports whether a shell runs the string that opens at an offset, as in command=sh -c '…'.
func isScriptAt(line string, at int) bool {
	before, _ := lineAround(line, Hole{Start: at, End: at})
	words := append(strings.FieldsFunc(before, func(r rune) bool { return strings.ContainsRune(blanks+`=[],"'`, r) }), "")
	return codeAmong(words)[len(words)-1]
}

// closerAfter returns what will end the here-document or the double quotes that are open after a line, given the same before it.
// Quotes inside those protect nothing.
func closerAfter(line, closer string) string {
	isComment := func(before string) bool {
		return containsAny(before, []string{"#", "//", "/*", "-- "}) || skip(strings.TrimLeft(before, blanks), 0, ";*") > 0
	}
	switch {
	case closer == `"`:
		line = closer + line
	case closer != "" && strings.Trim(line, blanks+";,)") != closer:
		return closer
	}
	if before, rest, found := strings.Cut(line, "<<"); found && !isComment(before) {
		if word := strings.TrimLeft(rest, "<-~ "); skip(word, 0, letters) > 0 {
			return word[:skip(word, 0, alphanumeric+"_")]
		}
	}
	for start, end := range quotedSpans(line) {
		if end == len(line) && line[start-1] == '"' && !isComment(line[:start]) {
			return `"`
		}
	}
	return ""
}

// isPEM reports whether a secret is certificates or keys, which hold nothing that a reader would expand.
func isPEM(secret string) bool {
	return strings.HasPrefix(secret, "-----BEGIN ") && consistsOf(secret, alphanumeric+"+/=-:, \r\n")
}

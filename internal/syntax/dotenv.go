package syntax

import (
	"strings"
	"unicode/utf8"
)

// dotenv is what python-dotenv, godotenv, docker --env-file and a shell read alike.
// Docker keeps quotes, so none are added; where the author has written them, the reader is one of the others.
var dotenv = &Format{Name: "dotenv", Files: []string{".env", "*.env", ".env.*"}, Fields: dotenvFields}

var (
	errDotenvBare = Refusal{
		`the secret has white space, a control character, a quote, a leading ~ or one of \$#;<>&|(), and the value is not quoted`,
		"put the value between single quotes, unless docker --env-file reads the file",
	}
	dotenvBare     = only(isDotenvWord, errDotenvBare)
	dotenvExported = then(dotenvBare, only(func(secret string) bool { return !hasBraceList(secret) },
		Refusal{"the secret has a list in braces, and the value is not quoted", "put the value between single quotes"}))

	errDotenvQuoted = Refusal{
		"the secret has a quote, a backslash, a $ or a control character that dotenv's readers would not read alike",
		"add encode=sh if a shell reads the file, or else give the app this reference in an environment variable",
	}
	// Between single quotes, python-dotenv still expands ${…}, and decodes \\ and \'.
	dotenvSingle = only(func(secret string) bool {
		return canQuoteInDotenv(secret, "'") && !strings.Contains(secret, "${") && !strings.Contains(secret, `\\`)
	}, errDotenvQuoted)
	// Between double quotes, python-dotenv keeps the backslash of \$ and \`, and godotenv drops a last \".
	dotenvDouble = then(
		only(func(secret string) bool { return canQuoteInDotenv(secret, "$`") && !strings.HasSuffix(secret, `"`) }, errDotenvQuoted),
		replacing(`\`, `\\`, `"`, `\"`))

	singleQuotedDotenv, doubleQuotedDotenv = quoted("'", dotenvSingle, "'"), quoted(`"`, dotenvDouble, `"`)
)

func isDotenvWord(secret string) bool {
	for part := range strings.SplitSeq(secret, ":") {
		if startsWithHome(part) { // a shell expands it after a colon too
			return false
		}
	}
	return utf8.ValidString(secret) && isPlain(secret) && !strings.ContainsAny(secret, "|()")
}

// startsWithHome reports whether a text starts with ~ or ~user, as a path may.
func startsWithHome(text string) bool {
	user, found := strings.CutPrefix(text[:seek(text, 0, "/")], "~")
	return found && consistsOf(user, letters[:26]+digits+"_+-")
}

// hasBraceList reports whether a secret has {a,b} or {1..3}, which bash expands.
func hasBraceList(secret string) bool {
	_, rest, _ := strings.Cut(secret, "{")
	return containsAny(rest[:max(strings.LastIndexByte(rest, '}'), 0)], ",", "..")
}

// canQuoteInDotenv knows that godotenv takes any backslash before the closing quote for an escape.
func canQuoteInDotenv(secret, special string) bool {
	return utf8.ValidString(secret) && !strings.ContainsAny(secret, special+"\r\x00") && !strings.HasSuffix(secret, `\`)
}

func dotenvFields(text string) (fields []Field) {
	for at := skip(text, 0, blanks); at < len(text); at = skip(text, at, blanks) {
		equals := seek(text, at, "=#\n")
		if !strings.HasPrefix(text[equals:], "=") {
			at = seek(text, equals, "\n")
			continue
		}
		bare := Field{Escape: dotenvBare}
		if strings.HasPrefix(text[at:], "export ") { // Docker refuses such a line, so its reader removes quotes
			bare = Field{Escape: dotenvExported, Rewrite: firstOf(dotenvExported, firstOf(singleQuotedDotenv, doubleQuotedDotenv))}
		}
		at = skip(text, equals+1, " \t")
		if f, found := dotenvStringAt(text, at); found {
			fields = appendField(fields, text, f)
			at, bare.Rewrite = f.End+f.Quotes, nil
		}
		end := seek(text, at, "\n")
		value, _, _ := strings.Cut(text[at:end], " #")
		bare.Start, bare.End = at, at+len(strings.TrimRight(value, blanks))
		fields = appendField(fields, text, bare)
		at = end
	}
	return fields
}

func dotenvStringAt(text string, at int) (f Field, found bool) {
	f = Field{Start: at + 1, End: len(text), Quotes: 1, beforeShell: quotedTwice}
	switch {
	case strings.HasPrefix(text[at:], "'"):
		f.End, f.Escape, f.Rewrite = seek(text, f.Start, "'"), dotenvSingle, firstOf(singleQuotedDotenv, doubleQuotedDotenv)
	case strings.HasPrefix(text[at:], `"`):
		f.End, f.Escape, f.Rewrite = seekUnescaped(text, f.Start, `"`), dotenvDouble, firstOf(doubleQuotedDotenv, singleQuotedDotenv)
		if hasCommand(text[f.Start:f.End]) {
			f.Escape = dotenvExported
		}
	}
	return f, f.End < len(text)
}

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
	dotenvBare = only(isDotenvWord, errDotenvBare)
	// After export, bash expands {a,b} and {1..3}.
	dotenvExported = then(dotenvBare, only(func(secret string) bool {
		_, rest, _ := strings.Cut(secret, "{")
		list := rest[:max(strings.LastIndexByte(rest, '}'), 0)]
		return !strings.Contains(list, ",") && !strings.Contains(list, "..")
	}, Refusal{"the secret has a list in braces, and the value is not quoted", "put the value between single quotes"}))

	errDotenvQuoted = Refusal{
		"the secret has a quote, a backslash, a $ or a control character that dotenv's readers would not read alike",
		"give the app this reference in an environment variable",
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
		// A shell expands ~ and ~user at the start of a value, and after a colon.
		if user, found := strings.CutPrefix(part[:seek(part, 0, "/")], "~"); found && consistsOf(user, letters[:26]+"_+-") {
			return false
		}
	}
	return utf8.ValidString(secret) && isPlain(secret) && !strings.ContainsAny(secret, "|()")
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
		bare := dotenvBare
		if strings.HasPrefix(text[at:], "export ") {
			bare = dotenvExported
		}
		at = skip(text, equals+1, " \t")
		if f, found := dotenvStringAt(text, at); found {
			fields = appendField(fields, text, f)
			at = f.End + f.Quotes
		}
		end := seek(text, at, "\n")
		value, _, _ := strings.Cut(text[at:end], " #")
		fields = appendField(fields, text, Field{Start: at, End: at + len(value), Escape: bare})
		at = end
	}
	return fields
}

func dotenvStringAt(text string, at int) (f Field, found bool) {
	f = Field{Start: at + 1, End: len(text), Quotes: 1}
	switch {
	case strings.HasPrefix(text[at:], "'"):
		f.End, f.Escape, f.Rewrite = seek(text, f.Start, "'"), dotenvSingle, firstOf(singleQuotedDotenv, doubleQuotedDotenv)
	case strings.HasPrefix(text[at:], `"`):
		f.End, f.Escape, f.Rewrite = seekUnescaped(text, f.Start, `"`), dotenvDouble, firstOf(doubleQuotedDotenv, singleQuotedDotenv)
	}
	return f, f.End < len(text)
}

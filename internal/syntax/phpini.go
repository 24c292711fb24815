package syntax

import (
	"slices"
	"strings"
)

// phpINI is PHP's INI, in which an unquoted value is an expression: a|b is a number, and none is empty.
var phpINI = &Format{
	Name:  "php-ini",
	Files: []string{"php.ini", "php-*.ini", ".user.ini", "php/*.ini", "*.ini.php", "php-fpm*.conf", "php-fpm.d/*.conf", "pool.d/*.conf"},
	Fields: func(text string) []Field {
		return iniValues(text, func(_ string, start, end int) []Field { return phpValue(text[:end], start) })
	},
}

var (
	// PHP takes \" before a line break for the end of the string.
	phpDouble = then(oneINILine, replacing(`\`, `\\`, `"`, `\"`, "$", `\$`))
	phpString = quoted(`"`, phpDouble, `"`)
	phpSingle = then(oneINILine, without("'", Refusal{
		"the reference shares a single-quoted string with other text, and the secret has a single quote",
		"use double quotes for the string",
	}))
	phpBare = only(isPHPText, errSharesBareValue)
)

func isPHPText(value string) bool { return isPlain(value) && !strings.ContainsAny(value, "=|~!^()") }

// isPHPWord is false for a keyword, and for what may be the name of a constant.
func isPHPWord(value string) bool {
	isKeyword := slices.Contains([]string{"true", "on", "yes", "false", "off", "no", "none", "null"}, strings.ToLower(value))
	isConstant := skip(value, 0, letters) > 0 && consistsOf(value, alphanumeric[26:]+"_")
	return isPHPText(value) && !isKeyword && !isConstant
}

// phpValue returns the parts of a value, which PHP joins.
func phpValue(line string, at int) (fields []Field) {
	for ; at < len(line) && line[at] != ';'; at = skip(line, at, blanks) {
		f := Field{Start: at + 1, Quotes: 1}
		switch line[at] {
		case '"':
			f.End, f.Escape = seekUnescaped(line, f.Start, `"`), phpDouble
		case '\'':
			f.End, f.Escape = seek(line, f.Start, "'"), phpSingle
			if f.End < len(line) {
				f.Rewrite = firstOf(quoted("'", phpSingle, "'"), phpString)
			}
		default:
			f = Field{Start: at, End: seek(line, at, blanks+`;"'`), Escape: phpBare, Rewrite: unless(isPHPWord, phpString)}
		}
		fields = append(fields, f)
		at = f.End + f.Quotes
	}
	return fields
}

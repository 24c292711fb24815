package syntax

import (
	neturl "net/url"
	"strings"
	"unicode"
)

// url finds the URLs in any text. A secret is percent-encoded in a user or a password, and in the value of a query's name=.
// A host, a path and a whole query, such as a signed token, get its exact bytes.
var url = &Format{Fields: urlFields, Elsewhere: exact}

const (
	schemeChars = alphanumeric + "+.:-" // with the colon, for jdbc:mysql
	urlEnds     = blanks + `"'`
	queryEnds   = urlEnds + "#<"
)

func percentEncode(secret string) (string, error) {
	return strings.ReplaceAll(neturl.QueryEscape(secret), "+", "%20"), nil
}

// undecodedQuery is for a JDBC driver that only splits its query at each &, as MariaDB's does.
var undecodedQuery = without("&", Refusal{
	"the secret has an &, and this JDBC driver is not known to decode its URL",
	"give the app the secret in a setting of its own",
})

// mysqlQuery is for jdbc:mysql:, which MySQL's driver decodes and MariaDB's does not. It takes what they read alike.
var mysqlQuery = only(func(secret string) bool {
	return !strings.ContainsAny(secret, "%+&# ") && !strings.ContainsFunc(secret, unicode.IsControl)
}, Refusal{
	"the secret has one of %+&#, a control character or a space, which MySQL's and MariaDB's drivers read differently",
	"add encode=url if the driver is MySQL's, or write jdbc:mariadb: if it is MariaDB's",
})

func urlFields(text string) (fields []Field) {
	var inQuery Escape // for the URL that is being read; nil outside one
	var separator byte // what comes before its next name=
	for at := 0; at < len(text); at++ {
		switch {
		case strings.HasPrefix(text[at:], "://"):
			start := at + len("://")
			inQuery, separator = queryEscape(schemeBefore(text, at), text[start:seekText(text, start, "://")]), '?'
			if end := userinfoEnd(text, start); end > start {
				fields = appendField(fields, text, Field{Start: start, End: end, Escape: percentEncode, Opaque: true})
				at = end
			}
		case strings.IndexByte(queryEnds, text[at]) >= 0:
			inQuery = nil
		case inQuery != nil && text[at] == separator:
			separator = '&'
			if strings.HasPrefix(text[at:], "&#") { // XML's &#38;
				at++
			}
			equals := seek(text, at+1, "=&/"+queryEnds)
			if !strings.HasPrefix(text[equals:], "=") {
				continue
			}
			end := queryValueEnd(text, equals+1)
			if !strings.HasPrefix(text[equals:], "=RAW(") { // which Apache Camel does not decode
				fields = appendField(fields, text, Field{Start: equals + 1, End: end, Escape: inQuery, Opaque: true})
			}
			at = end - 1
		}
	}
	return fields
}

// schemeBefore returns the scheme whose :// starts at the offset.
func schemeBefore(text string, at int) string {
	return text[len(strings.TrimRight(text[:at], schemeChars)):at]
}

// queryEscape returns the escape for a query's values. JDBC leaves a URL's syntax to each driver. rest is what follows the scheme.
func queryEscape(scheme, rest string) Escape {
	switch {
	case !strings.Contains(scheme, "jdbc:"), strings.Contains(scheme, ":postgresql"):
		return percentEncode
	case strings.Contains(scheme, ":mysql") && !strings.Contains(rest[:seek(rest, 0, urlEnds)], "permitMysqlScheme"): // MariaDB's option
		return mysqlQuery
	default:
		return undecodedQuery
	}
}

// userinfoEnd returns the offset of the @ after a user and a password, or start if the authority has none.
func userinfoEnd(text string, start int) int {
	last := strings.LastIndexByte(text[start:seek(text, start, "/?#"+urlEnds)], '@')
	if last < 0 || hasProperties(text[start:start+last]) {
		return start
	}
	return start + last
}

// hasProperties tells what comes before the @ in db:1433;user=app@srv from that in user;AUTH=*:password@host.
func hasProperties(beforeAt string) bool {
	host, rest, _ := strings.Cut(beforeAt, ";")
	_, port, _ := strings.Cut(host, ":")
	equals := strings.LastIndexByte(rest, '=')
	return consistsOf(port, digits) && equals >= 0 && !strings.Contains(rest[equals:], ":")
}

// queryValueEnd also stops where a list goes on with another URL or setting, as in url=http://h?a=b,password=c.
func queryValueEnd(text string, at int) int {
	for {
		at = seek(text, at, ",;&"+queryEnds)
		if at == len(text) || text[at] != ',' && text[at] != ';' {
			return at
		}
		next := skip(text, at+1, schemeChars+"_")
		if strings.HasPrefix(text[next:], "=") || strings.HasPrefix(text[next-1:], "://") {
			return at
		}
		at = next
	}
}

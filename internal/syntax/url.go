package syntax

import (
	neturl "net/url"
	"strings"
)

// url finds the URLs in any text. A secret is percent-encoded in a user or a password, and in the value of a query's name=.
// A host, a path and a whole query, such as a signed token, get its exact bytes.
var url = &Format{Fields: urlFields, Elsewhere: exact}

func percentEncode(secret string) (string, error) {
	return strings.ReplaceAll(neturl.QueryEscape(secret), "+", "%20"), nil
}

func urlFields(text string) (fields []Field) {
	const urlEnds = blanks + `"'`
	add := func(start, end int) {
		fields = append(fields, Field{Start: start, End: end, Escape: percentEncode, Opaque: true})
	}
	inQuery, queryEnd := -1, 0 // where the last URL's path starts, until its query is found
	for at := 0; at < len(text); at++ {
		switch {
		case strings.HasPrefix(text[at:], "://"):
			start := at + len("://")
			end := seek(text, start, "/?#"+urlEnds)
			if last := strings.LastIndexByte(text[start:end], '@'); last >= 0 && !hasProperty(text[start:start+last]) {
				add(start, start+last)
			}
			inQuery, at = end, max(at, end-2) // a list may go on with another URL, whose :// starts there
		case strings.IndexByte(urlEnds+"#", text[at]) >= 0:
			inQuery = -1
		case text[at] == '?' && inQuery >= 0:
			queryEnd = seek(text, at, urlEnds+"#<")
			for at < queryEnd {
				end := seek(text[:queryEnd], at+1, "&")
				if equals := seek(text[:end], at+1, "="); equals < end {
					add(equals+1, end)
				}
				at = end
			}
			inQuery = -1
		}
	}
	return fields
}

// hasProperty reports whether an authority goes on with ;name=value, as a JDBC string does. An @ is then no end of a password.
func hasProperty(authority string) bool {
	_, rest, _ := strings.Cut(authority, ";")
	return strings.Contains(rest, "=")
}

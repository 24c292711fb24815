package syntax

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

var xmlFile = &Format{
	Files:  []string{"*.xml", "web.config", "app.config", "nuget.config", "*.exe.config", "*.dll.config"},
	Detect: func(content string) bool { return strings.HasPrefix(content, "<?xml ") },
	Fields: xmlFields,
}

var xmlText = only(func(secret string) bool { return !strings.ContainsFunc(secret, isOutsideXML) },
	Refusal{"the secret has a character that XML cannot hold", fixFile})

var xmlUnexpanded = only(hasNoPlaceholder, Refusal{"the secret has ${, which many readers of XML expand",
	"use a secret without that, or add encode=xml if the reference is a whole value that the app does not expand"})

// xmlEscape suits text and attributes. A parser would turn a literal tab or line break in an attribute into a space.
var xmlEscape = then(xmlText, eachRune(func(r rune) string {
	if strings.ContainsRune("&<>\"'\t\n\r\u0085\u2028", r) {
		return characterReference(r)
	}
	return ""
}))

func isOutsideXML(r rune) bool {
	return r < ' ' && !strings.ContainsRune("\t\n\r", r) || r == 0xFFFE || r == 0xFFFF
}

func characterReference(r rune) string { return fmt.Sprintf("&#%d;", r) }

// xmlEscapes returns the escapes for text and for a CDATA section. They write no character above highest, and no $ for envsubst to find.
func xmlEscapes(highest rune) (text, cdata Escape) {
	text = then(xmlEscape, eachRune(func(r rune) string {
		if r > highest || r == '$' {
			return characterReference(r)
		}
		return ""
	}))
	// CDATA has no escapes, so the section is closed around a character that it would change, or that might close it.
	cdata = then(xmlText, eachRune(func(r rune) string {
		if r > highest || strings.ContainsRune("$>\r\u0085\u2028", r) {
			return "]]>" + characterReference(r) + "<![CDATA["
		}
		return ""
	}))
	return then(xmlUnexpanded, text), then(xmlUnexpanded, cdata)
}

// highestRune returns the last character that may be written as UTF-8, given the encoding that a document declares.
func highestRune(text string) rune {
	declaration := strings.ToLower(text[:seek(text, 0, ">")])
	if strings.HasPrefix(declaration, "<?xml") && strings.Contains(declaration, "encoding") && !strings.Contains(declaration, "utf-8") {
		return utf8.RuneSelf - 1
	}
	return utf8.MaxRune
}

func xmlFields(text string) (fields []Field) {
	escape, cdata := xmlEscapes(highestRune(text))
	comment := then(escape, replacing("-", characterReference('-'))) // a comment may not hold --
	for at := 0; at < len(text); {
		var f Field
		switch rest := text[at:]; {
		case rest[0] != '<':
			f = Field{Start: at, End: seek(text, at, "<"), Escape: escape}
			at = f.End
		case strings.HasPrefix(rest, "<![CDATA["):
			f = Field{Start: at + len("<![CDATA["), End: seekText(text, at, "]]>"), Escape: cdata}
			at = f.End + len("]]>")
		case strings.HasPrefix(rest, "<!--"):
			f = Field{Start: at + len("<!--"), End: seekText(text, at+len("<!--"), "-->"), Escape: comment}
			at = f.End + len("-->")
		case strings.HasPrefix(rest, "<?"):
			at = seekText(text, at, "?>") + len("?>")
		default:
			// A declaration's strings are parsed again where they are used, so they are no fields. Its [ opens more declarations.
			isElement := !strings.HasPrefix(rest, "<!")
			for at = seek(text, at, `"'[>`); skip(text, at, `"'`) > at; at = seek(text, at, `"'[>`) {
				end := seek(text, at+1, text[at:at+1])
				if isElement {
					fields = appendField(fields, text, Field{Start: at + 1, End: end, Escape: escape})
				}
				at = end + 1
			}
			at++
		}
		fields = appendField(fields, text, f)
	}
	return fields
}

package syntax

import "strings"

// Lua is no format of its own. It stands in nginx's files, as in: access_by_lua_block { red:auth("it's") }

// luaShort writes the inside of a string in either kind of quotes.
var luaShort = replacing(`\`, `\\`, `"`, `\"`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\x00", `\000`)

// appendLuaFields appends the strings of the block that opens at an offset, and returns the offset after that block.
func appendLuaFields(fields []Field, text string, at int) ([]Field, int) {
	const tokens = `{}"'[-`
	depth := 0
	for ; at < len(text); at = seek(text, at+1, tokens) {
		switch {
		case text[at] == '{':
			depth++
		case text[at] == '}' && depth == 1:
			return fields, at + 1
		case text[at] == '}':
			depth--
		case text[at] == '"', text[at] == '\'':
			end := seekUnescaped(text, at+1, text[at:at+1])
			fields = appendField(fields, text, Field{Start: at + 1, End: end, Escape: luaShort})
			at = end
		case strings.HasPrefix(text[at:], "--"):
			if comment, isLong := luaLongString(text, at+2); isLong {
				at = comment.End
			} else {
				at = seek(text, at, "\n")
			}
		default:
			if f, isLong := luaLongString(text, at); isLong {
				fields = appendField(fields, text, f)
				at = f.End
			}
		}
	}
	return fields, len(text)
}

// luaLongString returns the string that [[ or [==[ opens at an offset. It has no escapes, and its line breaks are not kept exactly.
func luaLongString(text string, at int) (f Field, found bool) {
	if !strings.HasPrefix(text[at:], "[") {
		return Field{}, false
	}
	second := skip(text, at+1, "=")
	if !strings.HasPrefix(text[second:], "[") {
		return Field{}, false
	}
	closing := "]" + text[at+1:second] + "]"
	holds := func(secret string) bool {
		return !strings.ContainsAny(secret, "\r\n\x00") && strings.Index(secret+closing, closing) == len(secret)
	}
	return Field{Start: second + 1, End: seekText(text, second+1, closing), Escape: only(holds, Refusal{
		"the secret has a line break, or a bracket that would end Lua's long string",
		"use double quotes for the string",
	})}, true
}

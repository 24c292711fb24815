package reference

import (
	"iter"
	"strings"
)

// A mention is a place where text has one of our schemes, plain or percent-encoded.
type mention struct {
	start, end int  // of the scheme with its ://
	encoded    bool // some of that punctuation is percent-encoded
}

// mentions yields every mention in text, in order.
func mentions(text string) iter.Seq[mention] {
	return func(yield func(mention) bool) {
		for at := range len(text) {
			if text[at] != ':' && text[at] != '%' {
				continue
			}
			end, ok := at, true
			for _, c := range [...]byte{':', '/', '/'} {
				width := charAt(text, end, c)
				end, ok = end+width, ok && width > 0
			}
			for _, scheme := range Schemes {
				name := strings.TrimSuffix(scheme, "://")
				start := at - len(name)
				found := ok && start >= 0 && strings.EqualFold(text[start:at], name)
				if found && !yield(mention{start, end, end-start > len(scheme)}) {
					return
				}
			}
		}
	}
}

// charAt returns the width of c at text[at:]: 1, or 3 if it is percent-encoded, or 0 if it is not there.
func charAt(text string, at int, c byte) int {
	const hex = "0123456789ABCDEF"
	switch {
	case at >= 0 && at < len(text) && text[at] == c:
		return 1
	case at >= 0 && at+3 <= len(text) && text[at] == '%' && strings.EqualFold(text[at+1:at+3], string([]byte{hex[c>>4], hex[c&15]})):
		return 3
	}
	return 0
}

// charBefore is charAt for a character that ends at text[:at].
func charBefore(text string, at int, c byte) int {
	if charAt(text, at-3, c) == 3 {
		return 3
	}
	return charAt(text[:at], at-1, c)
}

// opener returns where the $( before the mention starts, or -1.
func (m mention) opener(text string) int {
	bracket := charBefore(text, m.start, '(')
	dollar := charBefore(text, m.start-bracket, '$')
	if bracket == 0 || dollar == 0 {
		return -1
	}
	return m.start - bracket - dollar
}

// isBare tells a reference without $(…) from the end of another scheme, from Spring's sm:// and ${sm://…}, and from an argument of berglas.
func (m mention) isBare(text string) bool {
	before := text[:m.start]
	brace := charBefore(text, m.start, '{')
	switch {
	case m.end == len(text) || !consistsOf(text[m.end:m.end+1], letters|digits, "$/<{"), m.opener(text) >= 0:
		return false
	case m.endsOtherScheme(before), isBerglasArgument(before):
		return false
	case brace > 0:
		return charBefore(text, m.start-brace, '$') == 0
	case m.encoded && len(before) >= 3 && before[len(before)-3] == '%', endsInShortFlag(before):
		return true
	}
	return before == "" || !consistsOf(before[len(before)-1:], letters|digits, "")
}

// endsOtherScheme is for aws+sm:// and aws-sm://. In percent-encoded text a + is a space, and in ${NAME-sm://…} the shell's.
func (m mention) endsOtherScheme(before string) bool {
	joiner := max(charBefore(before, len(before), '+'), charBefore(before, len(before), '-'), charBefore(before, len(before), '.'))
	rest := before[:len(before)-joiner]
	isSpace := m.encoded && strings.HasSuffix(before, "+")
	if joiner == 0 || isSpace || !consistsOf(lastByte(rest), letters|digits, "") {
		return false
	}
	isInName := func(r rune) bool { return consistsOf(string(r), letters|digits, "_") }
	return !strings.HasSuffix(strings.TrimRightFunc(rest, isInName), "${")
}

// endsInShortFlag is for mysql -psm://shop/db.
func endsInShortFlag(text string) bool {
	dash := len(text) - 2
	return dash >= 0 && text[dash] == '-' && consistsOf(text[dash+1:], letters, "") && (dash == 0 || isDelimiter(rune(text[dash-1])))
}

// IsMentioned reports whether text has one of our schemes in any form. It is a quick way to rule text out.
func IsMentioned(text string) bool {
	for range mentions(text) {
		return true
	}
	return false
}

// CountMentions returns how often text has one of our schemes, plain or percent-encoded.
func CountMentions(text string) (count int) {
	for range mentions(text) {
		count++
	}
	return count
}

// IsInFile reports whether the text has something that would be a reference in some position.
func IsInFile(text string) bool {
	for m := range mentions(text) {
		if m.opener(text) >= 0 || m.isBare(text) {
			return true
		}
	}
	return false
}

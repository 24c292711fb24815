package register

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Every write of a Secret or a ConfigMap is scanned, so a scan has three steps, each only for what the one before has left:
//
//  1. Hints rule out nearly every object. Each starts with a literal, which Go finds at the speed of a memory search.
//  2. A window is cut out around each likely place. Text is split at a literal, which is as fast. Base64 needs an expression,
//     and CEL's cost limit allows that 28 characters for 1 MiB.
//  3. An exact expression reads the windows, decoded if need be. It tells sm:// from ssm://, aws+sm:// and Spring's ${sm://.

const (
	// maxWindows bounds the third step, for each literal or expression of the second.
	maxWindows = 200
	// textBefore and textAfter are the size of a window in text, around its literal.
	textBefore, textAfter = 32, 12
	// bytesBefore is how much a window in base64 has before a scheme's name. That is enough for Spring's %24%7B.
	bytesBefore = 6
	// hintChars is the width of a hint in base64. That is about 30 bits, so that 1 MiB of random bytes seldom matches.
	hintChars = 5
)

// spellings has the first four bytes after a scheme's name: plain, percent-encoded, or with JSON's \/.
var spellings = []bytePattern{
	{":", "/", "/", anyByte[:128]}, {"%", "3", "Aa", "%/"}, {":", "%", "2", "Ff"}, {":", "/", "%", "2"}, {":", `\`, "/", `/%\`},
}

// oddSpellings are the others that the runner reads. No encoder writes them, and in 1 MiB of base64 they would cost a scan its windows.
var oddSpellings = []bytePattern{{":", "/", `\`, "/"}, {"%", "3", "Aa", `\`}}

// heads has a start of each spelling, in lower case, for a literal of CEL.
var heads = []string{":/", ":%", `:\\`, "%3a"}

// The percent-encoded spellings of ://. A window of base64 has only their first six bytes, or it would hide the start of the next one.
const (
	encodedInFull = `(%3a(/|%2f)|:%2f)(/|%2f)|:/%2f`
	encodedStart  = `%3a(/[/%]|%2f)|:%2f|:/%2f`
)

// plainSlashes is the call that reads \/ as /.
const plainSlashes = `.replace('\\/', '/')`

// cutName matches the end of a shell variable's name whose ${ may lie before the window, as in ${PASSWORD-sm://.
// Only its upper case tells it from another tool's scheme.
const cutName = `|[{A-Z0-9_][A-Z0-9_]{4}[+.-]`

func referenceIn(moreBefore, encoded string) string {
	const usualEscape = `|\\[nrt]|\\u00[023].`
	return ours(usualEscape+moreBefore, eachScheme(schemeName)+`://[[:alnum:]$/]`, encoded)
}

// A scan is the variables of a policy that looks for references.
type scan struct {
	variables
	moreSpellings []bytePattern // to look for in base64
	hasPlain      bool
	searches      []search // one for each family at each alignment of base64
}

// A search finds windows in base64.
type search struct {
	name      string
	hints     []hint
	hintStart int // the index of a hint's first character, in base64 that starts with a whole group
	before    int // how many characters a window has before its hint
}

// A hint is an expression, and the variables that say whether it matches and that list its windows.
type hint struct{ expression, matches, windows string }

// A keyTest returns the expression that says whether a key of the object's field is scanned.
type keyTest func(field string) string

func everyKey(string) string { return "true" }

// isChanged holds for a value that the write adds or changes.
func isChanged(field string) string {
	return fmt.Sprintf("(oldObject == null || !(key in oldObject.?%[1]s.orValue({})) || oldObject.%[1]s[key] != object.%[1]s[key])", field)
}

// read declares the first two steps, for some keys of an object.
func (s *scan) read(object string, kind objectKind, test keyTest) {
	values := func(field string) string {
		return fmt.Sprintf("%[1]s.?%[2]s.orValue({}).filter(key, %[3]s)\n.map(key, string(%[1]s.%[2]s[key]))", object, field, test(field))
	}
	if kind.plain != "" {
		s.readPlain(values(kind.plain))
	}
	s.readEncoded(values(kind.encoded))
}

// readPlain declares plainWindows, which is one text in lower case. Where it leaves text out, it has a line feed, a NUL and an x.
func (s *scan) readPlain(values string) {
	s.hasPlain = true
	s.add("plainText", `%s.join('\n')`, values)
	s.add("lowerText", "variables.plainText.lowerAscii()")
	var parts []string
	for _, f := range families() {
		for i, head := range f.heads() {
			var literals []string
			for _, letter := range f.firstLetters() {
				literals = append(literals, letter+f.name[1:]+head)
			}
			parts = append(parts, s.add(fmt.Sprint(f.name, "Text", i), `!variables.lowerText.contains('%s') ? '' : %s.map(literal,
  [variables.lowerText.split(literal, %d)].map(pieces, size(pieces) == 1 ? '' : pieces.map(piece, size(piece) <= %d ? piece :
    piece.substring(0, %d) + '\n\x00x' + piece.substring(size(piece) - %d)).join(literal) + '\n')[0]).join()`,
				f.name[1:]+head, celList(literals), maxWindows+1, textBefore+textAfter, textAfter, textBefore))
		}
	}
	s.add("plainWindows", "%s", strings.Join(parts, " + "))
}

// readEncoded declares the hints and the windows of base64. No window reaches across a line feed.
func (s *scan) readEncoded(values string) {
	s.add("encodedText", `%s.join('\n')`, values)
	s.addDecoder()
	for _, f := range families() {
		for offset := range 3 {
			s.searches = append(s.searches, s.addSearch(f, offset))
		}
	}
}

func (s *scan) addSearch(f family, offset int) search {
	p := placed{offset: offset + bytesBefore} // whole groups further on, which leaves room for the bytes before
	found := search{name: fmt.Sprint(f.name, offset), hintStart: p.firstWholeChar(f.hintedByte(offset))}
	found.before = found.hintStart - p.firstChar(1-bytesBefore)
	after := p.firstWholeChar(1+len(f.name)+len("%3A%2F")) - found.hintStart - hintChars
	for i, expression := range f.base64Hints(offset, slices.Concat(spellings, s.moreSpellings)) {
		call := "matches"
		if regexp.QuoteMeta(expression) == expression {
			call = "contains" // which costs half as much
		}
		h := hint{expression: expression}
		h.matches = s.add(fmt.Sprint(found.name, "Hint", i), "variables.encodedText.%s(r'%s')", call, expression)
		h.windows = s.add(fmt.Sprint(found.name, "Windows", i), "variables.encodedText.findAll(r'.{0,%d}%s.{0,%d}', %d)",
			found.before, expression, after, maxWindows)
		found.hints = append(found.hints, h)
	}
	return found
}

// hintIndex returns the expression for where the hint is in a window.
func (in search) hintIndex() string {
	var expressions []string
	for _, h := range in.hints {
		expressions = append(expressions, h.expression)
	}
	return fmt.Sprintf("window.indexOf(window.find(r'%s'))", strings.Join(expressions, "|"))
}

// addMatches declares the third step. It returns the expression that says whether any window matches.
func (s *scan) addMatches(inPlain, inBase64 string) string {
	var filled []string
	for _, in := range s.searches {
		var windows []string
		for _, h := range in.hints {
			windows = append(windows, fmt.Sprintf("(%s ? %s : [])", h.matches, h.windows))
		}
		// A window may start anywhere in a group of four characters. The place of its hint says where.
		aligned := fmt.Sprintf("'AAAA'.substring((%s + %d) %% 4) + window", in.hintIndex(), 4-in.hintStart%4)
		matches := s.add(in.name, "(%s).filter(window,\n%s%s\n.matches(r'%s'))",
			strings.Join(windows, " +\n"), decoded(aligned), plainSlashes, inBase64)
		filled = append(filled, "size("+matches+") > 0")
	}
	found := s.add("inBase64", "%s", strings.Join(filled, " ||\n"))
	if !s.hasPlain {
		return found
	}
	return "(" + s.add("inPlain", "variables.plainWindows%s.matches(r'%s')", plainSlashes, inPlain) + " || " + found + ")"
}

// hasValue returns the expression that holds for a reference which is more than talk. It errs towards finding none.
func (s *scan) hasValue() string {
	return s.addMatches(referenceIn("", encodedInFull), referenceIn(cutName, encodedStart)) + " && " + s.addSecondLook()
}

// mayHaveReference returns the expression that holds for whatever the runner resolves, and wherever the scan cannot tell:
// there are more places than windows, or a window of base64 lacks what stands before its hint.
func (s *scan) mayHaveReference() string {
	var literals []string
	for _, f := range families() {
		literals = append(literals, f.name[1:]+"("+strings.Join(f.heads(), "|")+")")
	}
	doubts := []string{
		s.addMatches(anyResolved(), anyResolved()),
		fmt.Sprintf("size(variables.plainWindows.findAll(r'%s')) >= %d", strings.Join(literals, "|"), maxWindows),
	}
	for _, in := range s.searches {
		for i, h := range in.hints {
			doubts = append(doubts, s.add(fmt.Sprint(in.name, "Unread", i),
				"%s && size(variables.encodedText.findAll(r'%s', %d)) >\nsize(%s.filter(window, window.matches(r'^.{%d}%[2]s')))",
				h.matches, h.expression, maxWindows+1, h.windows, in.before))
		}
	}
	return strings.Join(doubts, " ||\n")
}

// heads returns the texts that may follow the family's names. A long name needs none.
func (f family) heads() []string {
	if f.isLong() {
		return []string{""}
	}
	return heads
}

// firstLetters returns those of the family's names, in lower case.
func (f family) firstLetters() []string {
	return slices.Compact(strings.Split(strings.ToLower(f.pattern[0]), ""))
}

// hintedByte returns the byte of a placed name at which its hints start.
func (f family) hintedByte(offset int) int {
	if f.isLong() {
		return 1 + (3-offset)%3 // the letter whose second character is the same in both cases
	}
	return len(f.name) // the last letter
}

// base64Hints returns expressions, one of which matches wherever the byte before one of the family's references is at offset.
func (f family) base64Hints(offset int, spellings []bytePattern) []string {
	var texts []placed
	for _, spelling := range spellings {
		texts = append(texts, f.placedAt(offset, spelling))
	}
	literalChars := 3 // which keeps the spellings apart, and each expression short
	if f.isLong() {
		literalChars = 2
	}
	return byLiteralStart(texts, f.hintedByte(offset), literalChars)
}

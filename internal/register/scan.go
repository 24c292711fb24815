package register

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
)

// Every write of a Secret or a ConfigMap is scanned, so a scan has three steps, each only for what the one before has left:
//
//  1. Hints rule out nearly every object. Each starts with a literal, which Go's regexp finds at the speed of a memory search.
//  2. A short expression cuts out a window around each likely place. CEL's cost limit allows 28 characters for 1 MiB of base64.
//  3. An exact one reads the windows, decoded if need be. It tells sm:// from ssm://, aws+sm:// and Spring's ${sm://.

const (
	alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	// maxWindows bounds the third step, for each expression of the second.
	maxWindows = 200
	// bytesBefore is how much of the text before a scheme's name tells whose it is. The longest is Spring's %24%7B.
	bytesBefore = 6
	// hintChars is the width of a hint in base64. That is about 30 bits, so that 1 MiB of random bytes seldom matches.
	hintChars = 5
)

// spellings has the first four bytes after a scheme's name, in each way that the grammar lets them be written.
var spellings = []bytePattern{{":", "/", "/", alphanumeric + "$/"}, {"%", "3", "Aa", "%/"}, {":", "%", "2", "Ff"}, {":", "/", "%", "2"}}

// The percent-encoded spellings of ://. A window of base64 has only their first six bytes, or it would hide the start of the next one.
const (
	encodedInFull = `(%3a(/|%2f)|:%2f)(/|%2f)|:/%2f`
	encodedStart  = `%3a(/[/%]|%2f)|:%2f|:/%2f`
)

// cutName matches the end of a shell variable's name whose ${ may lie before the window, as in ${PASSWORD-sm://.
// Only its upper case tells it from another tool's scheme.
const cutName = `|[{A-Z0-9_][A-Z0-9_]{4}[+.-]`

func referenceIn(moreBefore, encoded string) string {
	return ours(moreBefore, eachScheme(schemeName)+`://[[:alnum:]$/]`, encoded)
}

// A scan is the variables of a policy that looks for references. The API server evaluates one only when it is used.
type scan struct {
	variables []registrationv1.Variable
	matches   []string // the variables that list what was found
	inBase64  string   // the one that says whether there is any in base64
	found     string   // the one that says whether there is any at all
}

// add declares a variable, and returns the expression that reads it.
func (s *scan) add(name, format string, args ...any) string {
	s.variables = append(s.variables, registrationv1.Variable{Name: name, Expression: fmt.Sprintf(format, args...)})
	return "variables." + name
}

// The keys of a Secret or a ConfigMap that a policy sees as text, and those that it sees as base64.
const (
	plainData   = `request.kind.kind == 'ConfigMap' && has(object.data) ? dyn(object.data) : {}`
	encodedData = `request.kind.kind == 'Secret' ? (has(object.data) ? dyn(object.data) : {}) :
has(dyn(object).binaryData) ? dyn(object).binaryData : {}`
)

func newScan() *scan {
	s := &scan{}
	s.add("plain", "%s", plainData)
	s.add("encoded", "%s", encodedData)
	// No window reaches across a line feed.
	s.add("plainText", `variables.plain.map(key, string(variables.plain[key])).join('\n')`)
	s.add("encodedText", `variables.encoded.map(key, string(variables.encoded[key])).join('\n')`)
	s.add("lowerText", "variables.plainText.lowerAscii()")
	s.addDecoder()

	var inPlain, inBase64 []string
	for _, f := range families() {
		inPlain = append(inPlain, s.findInPlain(f))
		for offset := range 3 {
			inBase64 = append(inBase64, s.findInBase64(f, offset))
		}
	}
	s.matches = slices.Concat(inPlain, inBase64)
	s.inBase64 = s.add("inBase64", "%s", anyFilled(inBase64))
	s.found = s.add("found", "%s ||\n%s", anyFilled(inPlain), s.inBase64)
	return s
}

func anyFilled(lists []string) string {
	return "size(" + strings.Join(lists, ") > 0 ||\nsize(") + ") > 0"
}

// addWindows declares the second step. Each step has a variable of its own, because the cost limit is for one expression.
func (s *scan) addWindows(name, text, hint, window string) string {
	return fmt.Sprintf("(%s ? %s : [])", hint, s.add(name, "variables.%s.findAll(r'%s', %d)", text, window, maxWindows))
}

func (s *scan) findInPlain(f family) string {
	hint := s.add(f.name+"Hint", "%s.exists(hint, variables.lowerText.contains(hint))", celList(plainHints(f)))
	window := fmt.Sprintf(`(?i).{0,%d}%s[:%%][/3%%]a?[%%2f/]*.?`, bytesBefore+1, f.name[1:])
	windows := s.addWindows(f.name+"Windows", "plainText", hint, window)
	return s.add(f.name, "%s.filter(window,\n  window.matches(r'%s'))", windows, referenceIn(cutName, encodedInFull))
}

// plainHints returns texts in lower case, one of which is in every reference of the families.
func plainHints(of ...family) (hints []string) {
	for _, f := range of {
		if f.isLong() {
			hints = append(hints, f.name[1:])
			continue
		}
		for _, spelling := range spellings {
			hints = append(hints, f.name[len(f.name)-1:]+spelling[0]+spelling[1])
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(hints)))
}

// encodedHints returns expressions, one of which matches the base64 of every reference.
func encodedHints() (hints []string) {
	for _, f := range families() {
		for offset := range 3 {
			hints = append(hints, f.base64Hints(offset)...)
		}
	}
	return hints
}

func (s *scan) findInBase64(f family, offset int) string {
	name, hints := fmt.Sprint(f.name, offset), f.base64Hints(offset)
	p := placed{offset: offset + bytesBefore} // whole groups further on, which leaves room for the bytes before
	hintStart := p.firstWholeChar(f.hintedByte(offset))
	before := hintStart - p.firstChar(1-bytesBefore)
	after := p.firstWholeChar(1+len(f.name)+len("%3A%2F")) - hintStart - hintChars
	var windows []string
	for i, hint := range hints {
		isHinted := s.add(fmt.Sprint(name, "Hint", i), "variables.encodedText.matches(r'%s')", hint)
		window := fmt.Sprintf(".{0,%d}%s.{0,%d}", before, hint, after)
		windows = append(windows, s.addWindows(fmt.Sprint(name, "Windows", i), "encodedText", isHinted, window))
	}
	// A window may start anywhere in a group of four characters. The place of its hint says where.
	aligned := fmt.Sprintf("'AAAA'.substring((window.indexOf(window.find(r'%s')) + %d) %% 4) + window",
		strings.Join(hints, "|"), 4-hintStart%4)
	return s.add(name, "(%s).filter(window,\n%s\n.matches(r'%s'))",
		strings.Join(windows, " +\n"), decoded(aligned), referenceIn(cutName, encodedStart))
}

// hintedByte returns the byte of a placed name at which its hints start.
func (f family) hintedByte(offset int) int {
	if f.isLong() {
		return 1 + (3-offset)%3 // the letter whose second character is the same in both cases
	}
	return len(f.name) // the last letter
}

// base64Hints returns expressions, one of which matches wherever the byte before one of the family's references is at offset.
func (f family) base64Hints(offset int) []string {
	var texts []placed
	for _, spelling := range spellings {
		texts = append(texts, f.placedAt(offset, spelling))
	}
	return byLiteralStart(texts, f.hintedByte(offset), hintChars)
}

// addKeys declares the variable keys, which lists the keys that have a reference.
// The API server scans again for a message, even one that it does not show. So in a large object it names a key only if there is no other.
func (s *scan) addKeys() {
	s.add("length", "size(variables.plainText) + size(variables.encodedText) + 10 * (size(variables.plain) + size(variables.encoded))")
	s.add("matches", "%s", strings.Join(s.matches, " + "))
	s.add("shown", "variables.length * size(variables.matches) < 200000 ? variables.matches : [variables.matches[0]]")
	s.add("keys", `size(variables.plain) + size(variables.encoded) == 1 ? variables.plain.map(key, key) + variables.encoded.map(key, key) :
variables.length > 100000 ? [] :
variables.plain.filter(key, variables.shown.exists(window, variables.plain[key].contains(window))) +
variables.encoded.filter(key, variables.shown.exists(window, variables.encoded[key].contains(window)))`)
}

package register

import (
	"maps"
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
)

// An admission policy sees a Secret's data as base64, and CEL has no function that decodes it. Decoding by hand is too costly for
// more than a few kB, so this file also turns a pattern over bytes into a regular expression over their base64. Three bytes make
// four characters, so a pattern has three spellings: sm:// is c206Ly, NtOi8v or zbTovL, depending on where it starts.

const base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// A bytePattern gives, for each byte of a text, the values that it may have.
type bytePattern []string

var anyByte = func() string {
	all := make([]byte, 256)
	for b := range all {
		all[b] = byte(b)
	}
	return string(all)
}()

// addDecoder declares the tables that decoded reads. Each byte beyond ASCII becomes DEL.
func (s *scan) addDecoder() {
	s.add("sextets", "'%s'", base64Alphabet)
	s.add("ascii", "%q.split('')", anyByte[:128])
}

// decoded returns the expression for the text of some base64. Padding becomes NUL.
func decoded(base64 string) string {
	return `(` + base64 + ` + 'AAA').replace('=', 'A').findAll('....').map(four,
  [variables.sextets.indexOf(four.charAt(0)) * 262144 + variables.sextets.indexOf(four.charAt(1)) * 4096 +
    variables.sextets.indexOf(four.charAt(2)) * 64 + variables.sextets.indexOf(four.charAt(3))].map(bits,
  [bits / 65536, bits / 256 % 256, bits % 256].map(b, variables.ascii[b < 128 ? b : 127]).join())[0]).join()`
}

// A placed pattern starts at a given byte of the encoded data.
type placed struct {
	bytePattern
	offset int
}

// firstChar returns the index of the first base64 character that holds bits of the pattern's byte i. The next character holds the rest.
func (p placed) firstChar(i int) int { return (p.offset + i) * 8 / 6 }

// firstWholeChar returns the index of the first character that holds nothing from before byte i.
func (p placed) firstWholeChar(i int) int { return ((p.offset+i)*8 + 5) / 6 }

// class returns the base64 characters that can stand at index char, as a bit set.
func (p placed) class(char int) (set uint64) {
	at, skip := char*6/8-p.offset, char*6%8
	values := func(i int) string {
		if i < 0 || i >= len(p.bytePattern) {
			return anyByte
		}
		return p.bytePattern[i]
	}
	second := values(at + 1)
	if skip <= 2 { // the character lies within one byte
		second = "\x00"
	}
	for _, high := range []byte(values(at)) {
		for _, low := range []byte(second) {
			set |= 1 << ((uint(high)<<8 | uint(low)) >> (10 - skip) & 63)
		}
	}
	return set
}

// byLiteralStart returns expressions for hintChars characters of the patterns, from their byte start.
// There is one for each literal of that length which these can begin with, such as tOi[89U][clvy].
func byLiteralStart(patterns []placed, start, length int) (expressions []string) {
	rests := map[string][hintChars]uint64{}
	for _, p := range patterns {
		from := p.firstWholeChar(start)
		for _, literal := range p.literals(from, from+length) {
			rest := rests[literal]
			for i := length; i < hintChars; i++ {
				rest[i] |= p.class(from + i)
			}
			rests[literal] = rest
		}
	}
	for _, literal := range slices.Sorted(maps.Keys(rests)) {
		expression := regexp.QuoteMeta(literal)
		for i := length; i < hintChars; i++ {
			expression += classExpression(rests[literal][i])
		}
		expressions = append(expressions, expression)
	}
	return expressions
}

// literals returns every text that the characters from index from up to index to can be.
func (p placed) literals(from, to int) (texts []string) {
	if from == to {
		return []string{""}
	}
	for _, first := range charsOf(p.class(from)) {
		for _, rest := range p.literals(from+1, to) {
			texts = append(texts, string(first)+rest)
		}
	}
	return texts
}

func charsOf(set uint64) (chars string) {
	for i, c := range base64Alphabet {
		if set>>i&1 == 1 {
			chars += string(c)
		}
	}
	return chars
}

func classExpression(set uint64) string {
	if set == math.MaxUint64 {
		return "."
	}
	class, _ := syntax.Parse("["+charsOf(set)+"]", syntax.Perl) // no character of the alphabet is special in a class
	return class.String()                                       // with ranges
}

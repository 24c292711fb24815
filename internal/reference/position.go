package reference

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A position says what becomes of a bare reference.
type position int

const (
	unsure   position = iota // it is refused, with the $(…) form
	value                    // it is resolved, or refused if it does not parse
	sentence                 // it is left alone
)

// maxContext is how far the words on each side of a reference are read.
const maxContext = 160

// The words that decide, in lower case.
var (
	// SentenceWords are common in English, and rare in settings and commands.
	SentenceWords = strings.Fields("the an that this these is are was were been has have " +
		"its it your our we you please see should must will cannot could not failed")
	// leadingWords come before a name that a sentence mentions. Unlike Bearer, they never come before a token.
	leadingWords = strings.Fields("at in of on to for from into via with about against and or like " +
		"check read reads rotate use uses write")
	// credentialEndings end the words that name a credential, such as requirepass and insecure-password.
	credentialEndings = strings.Fields("pass password passwd passphrase pwd pw secret token key auth credential credentials " +
		"login user username bearer basic")
)

// positionOf tells the position of the reference at text[start:end].
func (p place) positionOf(text string, start, end int) position {
	at := p.byNeighbours(text, start, end)
	if at == value && p.isMessage && !isAlone(text, start, end) {
		return unsure
	}
	return at
}

// isAlone reports whether only white space surrounds text[start:end]. It reads outward from there, which keeps a scan linear.
func isAlone(text string, start, end int) bool {
	return strings.TrimRightFunc(text[:start], unicode.IsSpace) == "" && strings.TrimLeftFunc(text[end:], unicode.IsSpace) == ""
}

func (p place) byNeighbours(text string, start, end int) position {
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	after, _ := utf8.DecodeRuneInString(text[end:])
	startsString := start == p.from
	switch {
	case isQuote(before) && isQuote(after), before == '[' && after == ']' && !strings.HasSuffix(text[:start], "CDATA["):
		return p.marked(text, start-1, end+1, startsString)
	case startsString && p.closer == '<' && strings.HasPrefix(text[end:], "</"):
		opening := p.line + strings.LastIndexByte(text[p.line:start], '<')
		return p.marked(text, opening, min(len(text), end+start-opening+1), true)
	case strings.ContainsRune("=:,;\x00", before), strings.HasSuffix(text[:start], "CDATA["), before == '[' && after == ',':
		return value
	case before == '(':
		if p.context(text, start-1, end).position() == sentence {
			return sentence
		}
	case startsString, isDelimiter(before):
		return p.context(text, start, end).position()
	}
	return unsure
}

// marked tells the position of a reference that is alone between quotes, brackets or tags. text[start:end] includes those marks.
// The reference is a value, unless the words outside read as English, because a sentence may quote a name too.
func (p place) marked(text string, start, end int, isEnclosed bool) position {
	if isEnclosed {
		p.kind, p.from, p.closer = p.overall, p.line, 0
	}
	c := p.context(text, start, end)
	hasWords := isPlainWord(c.previous) || c.previous == "" && isPlainWord(c.next)
	isName := text[start] == '`' && c.kind == prose && isPlainWord(c.previous)
	isCode := c.kind == settings && text[start] != '`' && text[start] != '<'
	switch {
	case isCode, !isName && (!hasWords || !c.talks()):
		return value
	case c.position() == sentence:
		return sentence
	}
	return unsure
}

// talksOf reports whether a placeholder such as sm://PROJECT/SECRET is in a sentence.
// It names no secret, so a plain word before it is enough.
func (p place) talksOf(text string, start, end int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	c := p.context(text, start, end)
	isExample := leadsToName(c.previous) && consistsOf(text[p.end:min(p.end+1, len(text))], upper, "<")
	return unicode.IsSpace(before) && (isExample || c.position() != value && isPlainWord(c.previous) && !namesCredential(c.previous))
}

func isQuote(r rune) bool { return isDelimiter(r) && !unicode.IsSpace(r) }

// A context is the words before and after a reference, split at white space.
type context struct {
	kind           kind
	before, after  []string // on its line, and within its quotes or its element
	previous, next string   // its neighbours
	punctuation    string   // what is attached to its end
}

func (p place) context(text string, start, end int) context {
	before := text[max(p.from, start-maxContext):start]
	after, _, _ := strings.Cut(text[end:min(len(text), end+maxContext)], "\n")
	if p.closer != 0 {
		after, _, _ = strings.Cut(after, string(p.closer))
	}
	words := strings.TrimLeft(after, ".,;:!?)")
	c := context{kind: p.kind, before: strings.Fields(before), after: strings.Fields(words), punctuation: after[:len(after)-len(words)]}
	if end := slices.IndexFunc(c.after, startsOtherText); end >= 0 {
		c.after = c.after[:end]
	}
	if c.kind == settings && strings.HasPrefix(c.punctuation, ";") && !hasSentenceWord(c.before) {
		c.after = nil
	}
	for !c.talks() && slices.ContainsFunc(c.before, endsCommand) {
		c.before = c.before[slices.IndexFunc(c.before, endsCommand)+1:]
	}
	switch echo, echoed := slices.Index(c.before, "echo"), p.echoKind(text, start, end); {
	case slices.ContainsFunc(c.before, isFlag): // it is a command line
		c.kind = settings
	case echoed != prose:
		c.kind, c.before = echoed, c.before[echo+1:]
	case strings.Contains(before+after, `\n`):
		c.kind = min(c.kind, lines)
	case echo >= 0:
		c.kind, c.before = prose, c.before[echo+1:]
	}
	if p.closer == 0 {
		c = c.unwrapped(text[max(0, start-maxContext):start], text[end:min(len(text), end+maxContext)])
	}
	c.previous, c.next = last(c.before), first(c.after)
	return c
}

// unwrapped adds the line before or after, if the reference is at one end of a line in a wrapped sentence.
func (c context) unwrapped(before, after string) context {
	wider := c
	switch above := strings.Split(before, "\n"); {
	case len(c.before) == 0 && len(c.after) > 0 && len(above) > 1:
		wider.before = strings.Fields(above[len(above)-2])
		if !isPlainWord(first(wider.before)) || !isPlainWord(last(wider.before)) {
			return c
		}
	case len(c.after) == 0 && len(c.before) > 1 && c.punctuation == "" && (c.talks() || leadsToName(last(c.before))):
		_, below, _ := strings.Cut(after, "\n")
		line, _, _ := strings.Cut(below, "\n")
		if wider.after = strings.Fields(line); !isPlainWord(first(wider.after)) {
			return c
		}
	}
	if c.talks() || c.kind != settings && wider.talks() {
		return wider
	}
	return c
}

func (c context) position() position {
	isListItem := strings.HasSuffix(c.previous, ",") && (c.punctuation == "," || len(c.after) == 0 && c.punctuation == "")
	endsSentence := strings.ContainsAny(c.punctuation, ".!?")
	switch {
	case isFlag(c.previous), strings.HasSuffix(c.previous, "="):
		return value
	case strings.HasSuffix(c.previous, ":"):
		return valueUnless(hasSentenceWord(c.before) || c.talks() && !namesCredential(c.previous))
	case isListItem && !c.talks():
		return value
	case isPlainWord(c.previous) && (isPlainWord(c.next) || endsSentence):
		return c.betweenWords(endsSentence)
	case c.talks(), c.kind != settings && leadsToName(c.previous):
		return unsure
	case c.kind != prose:
		return value
	case c.previous == "":
		return valueUnless(isPlainWord(c.next))
	case !isPlainWord(c.previous): // it is an argument
		return valueUnless(isPlainWord(c.next) && isCapitalised(c.before[0]))
	case len(c.before) == 1: // a lone word, such as Bearer
		return value
	}
	return valueUnless(!slices.ContainsFunc(c.before, namesCredential) || c.startsAsSentence())
}

// betweenWords is for a reference that has a plain word on each side.
func (c context) betweenWords(endsSentence bool) position {
	showsItself := c.talks() || endsSentence || c.startsAsSentence()
	switch {
	case namesCredential(c.previous):
		return valueUnless(showsItself || c.kind == prose)
	case c.kind == settings && !c.readsAsEnglish(endsSentence):
		return valueUnless(showsItself)
	case showsItself, c.kind == prose && (leadsToName(c.previous) || hasAny(c.before, leadingWords) || hasAny(c.after, leadingWords)):
		return sentence
	}
	return valueUnless(c.kind != settings)
}

// readsAsEnglish is for a config file, where one word such as "this" after the reference may be a name.
func (c context) readsAsEnglish(endsSentence bool) bool {
	return endsSentence || c.startsAsSentence() || hasSentenceWord(c.before) || c.talks() && leadsToName(c.previous)
}

func valueUnless(inDoubt bool) position {
	if inDoubt {
		return unsure
	}
	return value
}

func (c context) talks() bool { return hasSentenceWord(c.before) || hasSentenceWord(c.after) }

// startsAsSentence reports whether the plain words before the reference start with a capital. A setting's name may do that too.
func (c context) startsAsSentence() bool {
	start := len(c.before)
	for start > 0 && isPlainWord(c.before[start-1]) {
		start--
	}
	words := c.before[start:]
	followsName := start > 0 && strings.ContainsAny(c.before[start-1], "=:")
	if len(words) == 0 || c.kind == settings && !followsName || len(words) == 1 && namesCredential(words[0]) {
		return false
	}
	return isCapitalised(words[0])
}

func isCapitalised(word string) bool {
	initial, width := utf8.DecodeRuneInString(word)
	return unicode.IsUpper(initial) && isPlainWord(word) && width < len(word) && word[width:] == strings.ToLower(word[width:])
}

func hasSentenceWord(words []string) bool { return hasAny(words, SentenceWords) }

func hasAny(words, list []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(list, normal(word)) })
}

func leadsToName(word string) bool {
	word = normal(word)
	return slices.Contains(leadingWords, word) || isPlainWord(word) && strings.HasSuffix(word, "ing") && !strings.HasSuffix(word, "string")
}

func namesCredential(word string) bool {
	word = strings.TrimSuffix(normal(word), ":")
	return slices.ContainsFunc(credentialEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
}

// normal drops a word's case, and the punctuation that a sentence puts around it.
func normal(word string) string {
	return strings.ToLower(strings.TrimRight(strings.TrimLeft(word, "("), ".,;!?)"))
}

func isPlainWord(word string) bool {
	word = normal(word)
	initial, _ := utf8.DecodeRuneInString(word)
	isForeign := func(r rune) bool { return !unicode.IsLetter(r) && !strings.ContainsRune("-'’", r) }
	return unicode.IsLetter(initial) && !strings.ContainsFunc(word, isForeign)
}

// endsCommand is for the words before a reference: this one is the last of an earlier command.
func endsCommand(word string) bool { return strings.HasSuffix(word, ";") || consistsOf(word, 0, "&|") }

// startsOtherText is for the words after a reference: this one starts a comment or the next command.
func startsOtherText(word string) bool {
	return word[0] == '#' || slices.Contains([]string{"//", "--", ";", "&&", "||", "|", "do", "then"}, word)
}

func isFlag(word string) bool {
	name := strings.TrimLeft(word, "-")
	return name != word && consistsOf(name[:min(1, len(name))], letters, "")
}

func first(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[0]
}

func last(words []string) string { return first(words[max(0, len(words)-1):]) }

package reference

import (
	"errors"
	"iter"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
)

// A StrayError is text that looks like a reference, in a place where it is not resolved.
type StrayError struct {
	// Secret is the one that the text seems to name. It is the zero value if that is not clear.
	Secret Secret
}

func (StrayError) Error() string { return "text looks like a reference, but does not stand alone" }

// Form returns the $(…) to write in its place.
func (e StrayError) Form() string {
	if e.Secret == (Secret{}) {
		return "$(sm://PROJECT/SECRET)"
	}
	return "$(" + e.Secret.String() + ")"
}

// FindInFile is [Text.Find] for a config file.
func FindInFile(text string) []Match { return Text{}.Find(text) }

// Find returns the references in the text of a Secret or a ConfigMap, where position decides what a bare one is.
// It leaves out comments and sentences. A reference whose position or end is not clear comes back with a StrayError.
func (t Text) Find(text string) (matches []Match) {
	for match := range t.matches(text, place.match) {
		if len(matches) == cap(matches) {
			matches = slices.Grow(matches, len(matches)) // append adds only a quarter to a long slice, and a Match is large
		}
		matches = append(matches, match)
	}
	return WithoutFields(matches)
}

// Has reports whether Find would find anything.
func (t Text) Has(text string) bool {
	for range t.matches(text, place.match) {
		return true
	}
	return false
}

// Named returns the secret of each reference outside the text's comments, whatever its position.
func (t Text) Named(text string) (secrets []Secret) {
	for p := range t.places(text) {
		start := p.opener(text)
		isReference := p.isBare(text) || start >= 0 && !inline(text, p.mention, start).Escape
		if named := guess(text[p.start:p.next], p.encoded); isReference && !p.inComment && named != (StrayError{}) {
			secrets = append(secrets, named.Secret)
		}
	}
	return secrets
}

// match reads the reference or the escape at a place. It reports false for text that only talks of one.
func (p place) match(text string) (match Match, counts bool) {
	start := p.opener(text)
	switch {
	case p.inComment:
		return match, false
	case start >= 0:
		match = inline(text, p.mention, start)
		isPlaceholder := match.Err != nil && guess(text[p.start:p.next], p.encoded) == StrayError{}
		return match, !isPlaceholder || !p.talksOf(text, start, match.End)
	case p.isBare(text):
		match, at := p.bare(text)
		return match, at != sentence
	}
	return match, false
}

// HasMore reports whether a text that starts with a reference goes on after it, as a list or a sentence does.
func HasMore(text string) bool {
	matches := FindInFile(text)
	if len(matches) != 1 {
		return len(matches) > 1
	}
	_, err := parse(unwrapFile(trimFile(text)))
	stray, _ := errors.AsType[StrayError](matches[0].Err)
	return err != nil && (matches[0].Err == nil || stray != StrayError{} && strings.ContainsAny(trimFile(text), " \t"))
}

// Strays returns the bare references in a Pod's own text that Find leaves as they are.
func Strays(text string) []StrayError { return InURLs.Strays(text) }

// Strays is for a Pod's own text. With NoBare, the references in URLs are among them.
// That is more often a command than a sentence. So only a placeholder in a sentence, or a reference before its full stop, is let through.
func (s Scope) Strays(text string) (strays []StrayError) {
	for p := range StringText(text).places(text) {
		if _, isInURL := inURL(text, p.mention, p.next); isInURL && s != NoBare || !p.isBare(text) {
			continue
		}
		word, _ := cutWord(text, p.mention, p.next)
		_, use, _ := strings.Cut(word, "$(")
		stray, hasVariable := guess(word, p.encoded), strings.Contains(use, ")")
		_, at := p.bare(text)
		isTalkedOf := (at == sentence || p.inComment) && (stray == StrayError{} || strings.HasSuffix(word, "."))
		if hasVariable || !isTalkedOf {
			strays = append(strays, stray)
		}
	}
	return strays
}

// withNext yields each mention with the start of the next one, or the text's length. Reading no further than that keeps a scan linear.
func withNext(text string) iter.Seq2[mention, int] {
	return func(yield func(mention, int) bool) {
		var last mention
		for m := range mentions(text) {
			if last.end > 0 && !yield(last, m.start) {
				return
			}
			last = m
		}
		_ = last.end == 0 || yield(last, len(text))
	}
}

func isDelimiter(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' || r == '`' }

// cutWord returns the text from a mention to white space or a quote. It reports false if the next mention comes first.
func cutWord(text string, m mention, next int) (word string, ends bool) {
	word = text[m.start:next]
	if end := strings.IndexFunc(word, isDelimiter); end >= 0 {
		return word[:end], true
	}
	return word, next == len(text)
}

// bare reads a reference that has no $(…). It is resolved only as a value whose end is clear.
func (p place) bare(text string) (Match, position) {
	if match, ok := inURL(text, p.mention, p.next); ok {
		return match, value
	}
	word, ends := cutWord(text, p.mention, p.next)
	if end := endOfItem(word, ends, p.mention); end >= 0 {
		word, ends = word[:end], true
	}
	stray := guess(word, p.encoded)
	end := p.start + len(strings.TrimRight(word, ".:!?)"))
	at := p.positionOf(text, p.start, end)
	if at != sentence && stray == (StrayError{}) && p.talksOf(text, p.start, end) {
		at = sentence
	}

	match := p.read(word)
	if at == value && ends && match.Err == nil {
		match.InList = strings.HasSuffix(text[:p.start], ",") || strings.HasPrefix(text[match.End:], ",")
		return match, at
	}
	match.End, match.Reference, match.PercentEncoded = p.end, Reference{}, false
	if isMalformed := at == value && ends && (stray == StrayError{} || strings.Contains(word, "?")); !isMalformed {
		match.Err = stray // such as sm://p/s} in a template
	}
	return match, at
}

// endOfItem returns where a separator ends the reference that starts a word, or -1.
// An option's value and a berglas object's name may have a comma or an =, so those end it only if they have to.
func endOfItem(word string, ends bool, m mention) int {
	if end := endOfEnclosed(word); end >= 0 {
		if item := endOfItem(word[:end], true, m); item >= 0 {
			return item
		}
		return end
	}
	separators := ",;"
	if m.encoded {
		separators += "&" // a part of the reference would be encoded too
	}
	end := strings.IndexAny(word, separators)
	if equals := strings.IndexAny(word, "=?"); equals >= 0 && word[equals] == '=' && (end < 0 || equals < end) {
		end = equals
	}
	if end < 0 || word[end] == ';' || !ends || m.read(word).Err != nil {
		return end
	}
	rest := word[end+1:]
	if name := (letters | digits).span(rest, "_.-"); rest == "" || strings.HasPrefix(rest[len(name):], "=") {
		return end // the next item is NAME=VALUE
	}
	return -1
}

// endOfEnclosed returns where a closing tag, or the end of a list, ends the reference that starts a word, or -1.
func endOfEnclosed(word string) int {
	end := strings.IndexAny(word, "<[]")
	if end >= 0 && (word[end] == ']' || strings.HasPrefix(word[end:], "</")) {
		return end
	}
	return -1
}

// inURL reads a bare reference that is a URL's user or password, as in postgres://app:sm://shop/db@db.
func inURL(text string, m mention, next int) (match Match, ok bool) {
	isUser := strings.HasSuffix(text[:m.start], "://")
	if !isUser && !strings.HasSuffix(text[:m.start], ":") || !m.isBare(text) {
		return match, false
	}
	word, ends := cutWord(text, m, next)
	userinfo, _, hasHost := strings.Cut(word, "@")
	if match = m.read(userinfo); hasHost && match.Err == nil {
		return match, true
	}
	// The kubelet may yet complete one that has a $(VAR).
	isMalformedPassword := hasHost && !isUser && !strings.Contains(userinfo, "$(") && guess(userinfo, m.encoded) == StrayError{}
	if isMalformedPassword {
		return match, true
	}
	scheme := m.end - m.start
	user, _, hasPassword := strings.Cut(userinfo[min(scheme, len(userinfo)):], ":")
	if !isUser || !hasPassword || ends && !hasHost { // the password may be the next mention
		return match, false
	}
	match = m.read(userinfo[:scheme+len(user)])
	return match, match.Err == nil
}

// read parses the bare reference that is written as word.
func (m mention) read(word string) Match {
	match := Match{Start: m.start, End: m.start + len(word)}
	match.read(word, m.encoded)
	return match
}

// BeforeBerglas returns how many items of a command line come before the arguments of a command such as "berglas access".
func BeforeBerglas(argv []string) int {
	for i := range argv {
		if slices.Contains(BerglasCommands, argv[i]) && isBerglasArgument(strings.Join(argv[max(0, i-8):i+1], " ")) {
			return i + 1
		}
	}
	return len(argv)
}

// BerglasCommands are those that take a secret's name as an argument.
var BerglasCommands = []string{"access", "create", "delete", "edit", "grant", "list", "revoke", "update"}

// isBerglasArgument reports whether the text before a mention ends in a command such as "berglas access".
func isBerglasArgument(before string) bool {
	const longestCommand = 256
	before = before[max(0, len(before)-longestCommand):]
	if !strings.Contains(before, "berglas") {
		return false
	}
	before = strings.ReplaceAll(before, "\\\n", " ")
	words := strings.FieldsFunc(before[strings.LastIndexAny(before, ";|&(\n")+1:], isDelimiter)
	program := slices.IndexFunc(words, func(word string) bool { return path.Base(word) == "berglas" })
	return program >= 0 && slices.ContainsFunc(words[program:], func(word string) bool { return slices.Contains(BerglasCommands, word) })
}

// guess reads the longest start of text that could name a secret.
func guess(text string, encoded bool) StrayError {
	const alphanumeric = letters | digits
	if encoded {
		text, _ = url.PathUnescape(alphanumeric.span(text, "-_/%:."))
	}
	scheme, rest := cutScheme(text)
	name := alphanumeric.span(rest, "-_/")
	if scheme == Berglas {
		name = alphanumeric.span(rest, "-_/.")
	}
	if version, pinned := strings.CutPrefix(rest[len(name):], "#"); pinned {
		name += "#" + alphanumeric.span(version, "-_")
	}
	ref, err := Parse(scheme + name)
	if parts := strings.SplitN(name, "/", 3); err != nil && len(parts) == 3 && parts[0] != "projects" && !isSpringVersion(parts[2]) {
		ref, _ = Parse(scheme + parts[0] + "/" + parts[1]) // a chart has put a path after it
	}
	return StrayError{ref.Secret}
}

// isSpringVersion reports whether text could end Spring's sm://PROJECT/SECRET/VERSION.
func isSpringVersion(text string) bool { return text == Latest || isNumber(text) }

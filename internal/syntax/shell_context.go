package syntax

import (
	"strings"
	"unicode/utf8"

	"github.com/keyferry/keyferry/internal/reference"
)

// A shellQuoting is the innermost construct around a place in a script.
type shellQuoting int

const (
	inWord shellQuoting = iota
	inSingleQuotes
	inDoubleQuotes
	inDollarQuotes    // $'…'
	inQuotedParameter // "${A:-…}", or the same in a here-document
	inDocument        // <<EOF
	inQuotedDocument  // <<'EOF'
	inComment
)

// A spelling is how a secret is written under one quoting.
type spelling struct {
	literal Escape
	// expansion gives the value of the variable NAME as one piece. It is empty where nothing is expanded.
	expansion string
	// empty expands to nothing. It separates a secret from the text before it, such as a $NAME.
	empty string
	// pairs are the characters before which the shell takes away the backslash that encode=json or encode=properties wrote.
	pairs string
}

var spellings = [...]spelling{
	inWord:            {unless(isShellWord, shellWord), `"${NAME}"`, `''`, `\" =:#!`},
	inSingleQuotes:    {shellSingle, `'"${NAME}"'`, "", ""},
	inDoubleQuotes:    {shellDouble, `${NAME}`, `""`, `\"`},
	inDollarQuotes:    {replacing(`\`, `\\`, `'`, `\047`), `'"${NAME}"$'`, "", `\"nu`}, // \' would end the string in dash
	inQuotedParameter: {unless(isShellWord, shellNested), `"${NAME}"`, `""`, `\"`},
	inDocument:        {documentEscape, `${NAME}`, `${0+}`, ""},
	inQuotedDocument:  {exact, "", "", ""},
	inComment:         {shellComment, `${NAME}`, "", ""},
}

const (
	// wordBytes mean themselves in an unquoted word.
	wordBytes = alphanumeric + "_.:/@+=,%^-"

	notInert    = `the secret has white space, a control character, a quote or one of \$#;<>&|()[]{}*?~`
	fixVariable = `export the reference as a variable, and write "$NAME" for the last shell to expand; for ssh, pipe "$NAME" to its command`
)

var (
	shellText       = without("\x00", Refusal{"the secret has a NUL byte, which a shell cannot hold", fixFile})
	shellSingle     = replacing("'", `'\''`)
	shellDouble     = replacing(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	shellBackquoted = replacing(`\`, `\\`, "`", "\\`")
	shellComment    = without("\n", Refusal{"the secret has a line break, and the reference is in a comment", "move it out"})
	shellNested     = quoted(`"`, shellDouble, `"`)
	// shellWord makes one whole word, quotes included.
	shellWord = then(shellText, quoted("'", shellSingle, "'"))

	// These are the limits of the places where no quoting keeps a secret from being run.
	parsedAgain    = only(isInert, Refusal{notInert + ", and a shell parses this text a second time", fixVariable})
	commandName    = only(isInert, Refusal{notInert + ", and stands for a command", "add encode=raw if the secret is meant to be run"})
	shellElsewhere = only(isInert, Refusal{notInert + ", and the script does not parse or cannot quote it there", fixVariable})
	shellNumber    = only(isShellNumber, Refusal{"the secret is not an integer, and the shell evaluates it", "store an integer"})

	errQuotedTwice = Refusal{"the quotes that encode=shell adds do not protect this secret within the text's own", "remove encode=shell"}
	quotedTwice    = only(isInert, errQuotedTwice)
	errAfterEscape = Refusal{"the secret would be read together with the $ or the backslash before it", "put a backslash before that"}
)

// consistsOfText is consistsOf, and also takes whatever is not ASCII.
func consistsOfText(text, chars string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < utf8.RuneSelf && !strings.ContainsRune(chars, r) })
}

func isShellWord(secret string) bool { return secret != "" && consistsOfText(secret, wordBytes) }

// isInert reports whether a secret means itself under any quoting, however often it is parsed.
func isInert(secret string) bool {
	return consistsOfText(secret, wordBytes+"!#~") && strings.IndexAny(secret, "#~") != 0 && !strings.Contains(secret, ":~") &&
		!strings.Contains(secret, "=~")
}

func isShellNumber(secret string) bool {
	digits := strings.TrimLeft(secret, "+-")
	if hex, found := strings.CutPrefix(strings.ToLower(digits), "0x"); found {
		return consistsOf(hex, "0123456789abcdef")
	}
	return consistsOf(digits, "0123456789")
}

// documentEscape doubles a backslash only where it would be read as an escape.
func documentEscape(secret string) (string, error) {
	var b strings.Builder
	for i := range len(secret) {
		isEscape := secret[i] == '\\' && (i+1 == len(secret) || strings.IndexByte("\\$`\n", secret[i+1]) >= 0)
		if isEscape || secret[i] == '$' || secret[i] == '`' {
			b.WriteByte('\\')
		}
		b.WriteByte(secret[i])
	}
	return b.String(), nil
}

// A shellContext is all that decides how a secret is written at a place in a script.
type shellContext struct {
	quoting     shellQuoting
	inQuotes    bool // in double quotes or a here-document, at any level of the innermost command
	mustQuote   bool // in this word even a comma or a letter may have a meaning, as in {a,b}
	nestsQuotes bool // in ${…} or backquotes, themselves in double quotes
	holdsJSON   bool
	value       *shellValue // of the innermost word
	backquotes  int
	document    *hereDocument // the innermost one

	// limit, if it is set, refuses what the shell could run here. printed is the limit of what the command prints.
	limit, printed Escape
	isArithmetic   bool
	// program, if it is set, refuses what the program that gets this word would take for its own syntax.
	program Escape
}

func (c shellContext) limited(limit Escape) shellContext {
	if c.limit == nil {
		c.limit = limit
	}
	return c
}

func (c shellContext) arithmetic() shellContext {
	c.limit, c.isArithmetic = shellNumber, true
	return c
}

// field returns how to write the secret of one hole: as a variable's value if variables allows and it can be, or else as a literal.
func (c shellContext) field(text string, h Hole, variables bool) *Field {
	spelt := spellings[c.quoting]
	before, after := lineAround(text, h)
	f := &Field{isShellWord: c.quoting == inWord, beforeShell: c.beforeShell(h)}

	// The shell is meant to undo the backslashes of encode=json and encode=properties, unless they are for JSON inside the word.
	if c.holdsJSON || h.Encode != reference.JSON && h.Encode != reference.Properties {
		spelt.pairs = ""
	}
	joins := c.quoting.joins(before)
	isAuthors := h.Encode == reference.Raw || h.Encode == reference.Shell || spelt.pairs != ""
	if variables && spelt.expansion != "" && c.limit == nil && !isAuthors && joins != '$' && joins != '\\' {
		f.Escape, f.Encoded, f.expansion = shellText, shellText, spelt.expansion
		return f
	}

	write := c.literal(spelt, before, after)
	if c.limit != nil {
		write = then(c.limit, write)
	}
	if c.nestsQuotes {
		write = then(noBraceList, write)
	}
	write = then(shellText, write)
	for range c.backquotes {
		write = then(write, shellBackquoted)
	}
	f.Escape, f.Encoded = write, write
	return f
}

// beforeShell refuses what would get out of the word that encode=shell writes. Within quotes, that word is for a second shell.
func (c shellContext) beforeShell(h Hole) Escape {
	switch {
	case c.quoting == inSingleQuotes, c.quoting == inDollarQuotes, c.isArithmetic, c.value != nil && c.value.quotesAt(h) != "":
		return quotedTwice
	case c.quoting == inQuotedDocument && c.backquotes == 0:
		return only(func(secret string) bool { return !strings.Contains(secret, c.document.delimiter) || isInert(secret) }, errQuotedTwice)
	case c.quoting != inWord, c.backquotes > 0, c.document != nil:
		return without("\"$`\\\n", errQuotedTwice)
	}
	return exact
}

// literal returns the escape for a secret that stands between two parts of a line.
func (c shellContext) literal(spelt spelling, before, after string) Escape {
	isDescriptor := c.quoting == inWord && strings.IndexAny(after, "<>") == 0 // as the 2 in 2>file
	write, joins := spelt.literal, c.quoting.joins(before)
	if c.limit != nil {
		write = exact // what passes a limit needs no quotes, and arithmetic takes none
	}
	if spelt.pairs != "" {
		write = keepingPairs(spelt.pairs, write)
	}
	switch {
	case joins == '$':
		write = func(string) (string, error) { return "", errAfterEscape }
	case joins == '\\':
		write = then(write, only(func(text string) bool { return text != "" && consistsOfText(text[:1], wordBytes+"!") }, errAfterEscape))
	case c.isArithmetic:
		return write
	case c.mustQuote && c.limit == nil && c.quoting == inWord && spelt.pairs == "":
		write = shellWord
	case c.mustQuote && c.limit == nil && c.quoting == inQuotedParameter && spelt.pairs == "":
		write = shellNested
	case joins == 'a' || isDescriptor:
		write = quoted(spelt.empty, write, "")
	}

	document := c.document
	if c.quoting == inDocument || c.quoting == inQuotedDocument {
		write, document = then(write, document.body(before, after, spelt.empty)), document.outer
	}
	if document != nil || c.quoting == inComment && c.backquotes > 0 {
		write = then(write, oneLine)
	}
	for ; document != nil; document = document.outer {
		write = then(write, document.body(before, after, ""))
	}
	return write
}

const fixAssign = "assign it to a variable on an earlier line"

// noBraceList is for quotes within quotes, which bash's brace expansion loses track of: "${A:-"{a,b}"}" gives two words.
var noBraceList = only(func(secret string) bool {
	return !containsAny(secret[seek(secret, 0, "{"):], ",", "..")
}, Refusal{"the secret has a list in braces, and the reference is in ${…} or backquotes within double quotes", fixAssign})

// oneLine is for an expansion inside a here-document, whose lines bash reads before it looks at any quotes.
var oneLine = without("\n", Refusal{
	"the secret has a line break, and the reference is nested in a here-document or in backquotes",
	fixAssign,
})

// lineAround returns as much of a hole's line as can matter. It is bounded, so that the work stays linear.
func lineAround(text string, h Hole) (before, after string) {
	const reach = 256
	before, after = text[max(0, h.Start-reach):h.Start], text[h.End:min(len(text), h.End+reach)]
	return before[strings.LastIndexByte(before, '\n')+1:], after[:seek(after, 0, "\n")]
}

// joins returns what would take in the start of a secret after this text: a backslash, a $, 'a' for a $NAME, or else 0.
func (q shellQuoting) joins(before string) byte {
	isEscaped := func(text string) bool { return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1 }
	head, hasDollar := strings.CutSuffix(strings.TrimRight(before, alphanumeric+"_"), "$")
	switch {
	case q == inSingleQuotes || q == inQuotedDocument || q == inComment:
		return 0
	case isEscaped(before):
		return '\\'
	case q == inDollarQuotes || !hasDollar || isEscaped(head):
		return 0
	case strings.HasSuffix(before, "$"):
		return '$'
	default:
		return 'a'
	}
}

// keepingPairs returns the escape that leaves a backslash before one of chars as it is, and applies escape to the rest.
// In A="$(sm://…?encode=json)", the encoding has escaped \ and " for the shell. Escaping them again would add backslashes to A.
func keepingPairs(chars string, escape Escape) Escape {
	return func(text string) (string, error) {
		var b strings.Builder
		for text != "" {
			end := 0
			for end < len(text) && (text[end] != '\\' || end+1 == len(text) || strings.IndexByte(chars, text[end+1]) < 0) {
				end++
			}
			if end > 0 {
				escaped, err := escape(text[:end])
				if err != nil {
					return "", err
				}
				b.WriteString(escaped)
			}
			next := min(end+2, len(text))
			b.WriteString(text[end:next])
			text = text[next:]
		}
		return b.String(), nil
	}
}

// A hereDocument says how the shell reads the lines after a <<.
type hereDocument struct {
	delimiter  string
	stripsTabs bool
	outer      *hereDocument
}

// body returns the escape for a secret in the document. It puts empty before each line that would end the document or lose a tab.
// If this quoting has no empty, it refuses such a secret.
func (d *hereDocument) body(before, after, empty string) Escape {
	return func(text string) (string, error) {
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			left, right := "", ""
			if i == 0 {
				left = before
			}
			if i == len(lines)-1 {
				right = after
			}
			if !d.misreads(left, line, right) {
				continue
			}
			if empty == "" {
				return "", Refusal{
					"the secret has a line that starts as the here-document's delimiter does, or a tab that <<- would strip",
					"take the quotes off the delimiter, and keep the reference out of any $(…) or ${…}",
				}
			}
			lines[i] = empty + line
		}
		return strings.Join(lines, "\n"), nil
	}
}

// misreads reports whether a line of a secret, between the author's left and right, might not be read as it is.
func (d *hereDocument) misreads(left, line, right string) bool {
	lefts, rights := strings.Split(left, maskedReference), strings.Split(right, maskedReference)
	isShared := len(lefts) > 1 || len(rights) > 1 // with another secret, which may be any text
	left, right = lefts[len(lefts)-1], rights[0]
	if len(lefts) > 1 {
		left = strings.TrimLeft(left, "x")
	}
	if d.stripsTabs {
		left = strings.TrimLeft(left, "\t")
	}
	whole := left + line + right
	mayEnd := whole == d.delimiter || isShared && strings.Contains(d.delimiter, whole)
	endsInBash := strings.HasPrefix(whole, d.delimiter) && strings.Contains(whole, ")") // if the document is inside $(…)
	// Dash drops a byte that is not ASCII if the line has matched the delimiter up to there.
	at := strings.IndexFunc(line, func(r rune) bool { return r >= utf8.RuneSelf })
	losesByte := at >= 0 && len(left)+at > 0 && strings.HasPrefix(d.delimiter, left+line[:at])
	return mayEnd || endsInBash || losesByte || d.stripsTabs && strings.HasPrefix(whole, "\t")
}

// Expansion returns how a script reads the variable that carries the result of Write. It reports false if the result is written inline.
func (p Place) Expansion(variable string) (string, bool) {
	if p.field == nil || p.field.expansion == "" {
		return "", false
	}
	return strings.Replace(p.field.expansion, "NAME", variable, 1), true
}

// IsShellWord reports whether the place is unquoted in a script.
func (p Place) IsShellWord() bool { return p.field != nil && p.field.isShellWord }

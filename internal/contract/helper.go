package contract

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// The kubelet expands $(DB) before the runner starts, so URL=x:$(DB)@db arrives
// as x:sm://p/s@db, and nothing shows which part was DB. So the webhook puts a
// helper before that entry:
//
//	KEYFERRY_EXPAND_ENV_0: URL=x:$(keyferry=DB)$(DB)$(keyferry=)@db
//
// The kubelet expands the helper by the same rules and in the same scope, and
// leaves the two marks alone because no variable's name has an "=". The runner
// then knows what each use expanded to, wherever DB came from. The author's own
// entry is not touched, so kubectl exec and subPathExpr see what they always did.
//
// The kubelet also turns $$(sm://p/s) into $(sm://p/s), which the runner would
// resolve. So a helper marks that $$ too, as a use of EscapeUse.
//
// An optional reference that is not found leaves the variable as it was. A helper
// before the reference's entry keeps that value:
//
//	KEYFERRY_EXPAND_WAS_1: DB=$(DB)
//
// Linux limits a variable to 128 KiB, so a long helper continues in NAME_1, NAME_2 and so on.
//
// Data could forge a mark, so it never shares a part with one. The part's name says what it holds instead.
// For TITLE=fix $(DB), where TITLE is data:
//
//	KEYFERRY_EXPAND_ENV_2:        TITLE=
//	KEYFERRY_EXPAND_ENV_2_1_DATA: "fix "
//	KEYFERRY_EXPAND_ENV_2_2_USE:  DB=$(DB)
//
// Data could also use a helper, as $(KEYFERRY_EXPAND_ENV_2). That helper's index then gets a leading zero.
const (
	// HelperPrefix starts the name of every helper.
	HelperPrefix = "KEYFERRY_EXPAND_"

	// EscapeUse names the Piece that was an escaped $. No variable can have this name.
	EscapeUse = "="

	envHelper = HelperPrefix + "ENV_" // then the entry's index; the value is VARIABLE=TEMPLATE
	argHelper = HelperPrefix + "ARG_" // then the index in the app's argv; the value is =TEMPLATE
	wasHelper = HelperPrefix + "WAS_" // then the entry's index; the value is VARIABLE=$(VARIABLE)

	dataSuffix = "_DATA"
	useSuffix  = "_USE" // the value is NAME=$(NAME)

	// maxHelperBytes is well under that limit, because the kubelet expands the helper.
	maxHelperBytes = 32 << 10

	markStart = "$(keyferry="
	markEnd   = markStart + ")"
)

// Mark returns the template with marks around the uses that may expand to a reference, and around each
// $$ that comes just before (REFERENCE) or $(REFERENCE). startsReference reports whether text starts with a scheme.
func Mark(template string, mayBeReference func(name string) bool, startsReference func(text string) bool) (marked string, found bool) {
	if !strings.Contains(template, "$(") {
		return template, false
	}
	var b strings.Builder
	mark := func(use, text string) {
		b.WriteString(markStart + use + ")" + text + markEnd)
		found = true
	}
	opensReference := func(text string) bool {
		inside, opens := strings.CutPrefix(strings.TrimPrefix(text, "$"), "(")
		return opens && startsReference(inside)
	}
	at := 0
	for token := range Tokens(template) {
		end := at + len(token.Raw)
		// A use just before a reference is marked too, because its value may end in $.
		isVariable := token.IsUse && token.Name() != "" && !startsReference(token.Name())
		if isVariable && (mayBeReference(token.Name()) || opensReference(template[end:])) {
			mark(token.Name(), token.Raw)
			at = end
		}
		for !token.IsUse {
			i := strings.Index(template[at:end], "$$")
			if i < 0 {
				break
			}
			b.WriteString(template[at : at+i])
			at += i + len("$$")
			if opensReference(template[at:]) {
				mark(EscapeUse, "$$")
			} else {
				b.WriteString("$$")
			}
		}
		b.WriteString(template[at:end])
		at = end
	}
	return b.String(), found
}

// An Entry is an env entry that the webhook adds.
type Entry struct{ Name, Value string }

// Unnumbered returns a variable's helper without the index in its name. That index changes when an entry is put before the variable.
func (e Entry) Unnumbered() Entry {
	if strings.HasPrefix(e.Name, envHelper) || strings.HasPrefix(e.Name, wasHelper) {
		e.Name = e.Name[:len(envHelper)]
	}
	return e
}

// EnvHelper returns the helper for the env entry at index. Its pieces are templates, and a plain one may have marks.
func EnvHelper(index int, variable string, pieces ...Piece) []Entry {
	return entriesOf(envHelper+strconv.Itoa(index), Escape(variable)+"=", pieces)
}

// ArgHelper returns the helper for the app's argv[index].
func ArgHelper(index int, pieces ...Piece) []Entry {
	return entriesOf(argHelper+strconv.Itoa(index), "=", pieces)
}

// WasHelper returns the helper that keeps the value which the env entry at index overrides.
func WasHelper(index int, variable string) []Entry {
	return []Entry{{wasHelper + strconv.Itoa(index), Escape(variable) + "=$(" + variable + ")"}}
}

// Taken holds the helpers that a container's own text uses, by the names of their first parts.
type Taken map[string]bool

// Add notes the helpers that the templates use.
func (t Taken) Add(templates ...string) {
	for _, template := range templates {
		for token := range Tokens(template) {
			if token.IsUse && IsHelper(token.Name()) {
				name := token.Name()
				part := strings.TrimLeft(name[min(len(name), len(envHelper)):], "0123456789")
				t[strings.TrimSuffix(name, part)] = true
			}
		}
	}
}

// Avoid renames one helper's entries if their names are taken.
func (t Taken) Avoid(entries []Entry) {
	first := entries[0].Name
	if !t[first] {
		return
	}
	free := first
	for t[free] {
		free = free[:len(envHelper)] + "0" + free[len(envHelper):]
	}
	for i := range entries {
		entries[i].Name = free + strings.TrimPrefix(entries[i].Name, first)
	}
}

func entriesOf(name, head string, pieces []Piece) (entries []Entry) {
	add := func(suffix, template string) {
		for _, part := range split(template) {
			entries = append(entries, Entry{partName(name, len(entries)) + suffix, part})
		}
	}
	if len(pieces) > 0 && pieces[0].Use == "" && !pieces[0].Data {
		head, pieces = head+pieces[0].Text, pieces[1:]
	}
	add("", head)
	for _, piece := range pieces {
		switch {
		case piece.Use != "":
			entries = append(entries, Entry{partName(name, len(entries)) + useSuffix, Escape(piece.Use) + "=" + piece.Text})
		case piece.Data:
			add(dataSuffix, piece.Text)
		default:
			add("", piece.Text)
		}
	}
	return entries
}

// split cuts a long template between tokens, where that does not change what the kubelet makes of it.
func split(template string) (parts []string) {
	start, end := 0, 0
	for token := range Tokens(template) {
		if end > start && end-start+len(token.Raw) > maxHelperBytes {
			parts = append(parts, template[start:end])
			start = end
		}
		end += len(token.Raw)
	}
	return append(parts, template[start:])
}

func partName(name string, n int) string {
	if n == 0 {
		return name
	}
	return name + "_" + strconv.Itoa(n)
}

// A Helper is a helper as the kubelet hands it over.
type Helper struct {
	Index    int
	Variable string // empty for an argument
	// Overridden is set for a WasHelper.
	Overridden bool
	Pieces     []Piece
}

// position orders helpers as their env entries are. An entry's WasHelper comes before its EnvHelper.
func (h Helper) position() int {
	if h.Overridden {
		return 2 * h.Index
	}
	return 2*h.Index + 1
}

// A Piece is a run of a value's text. Use names the variable that it came from, if that was marked.
type Piece struct {
	Use  string
	Text string
	Data bool // it is never read for references
}

// CutHelpers separates the helpers from the app's own variables. The helpers come in the order of their env entries.
func CutHelpers(environ []string) (own []string, helpers []Helper) {
	values := map[string]string{}
	for _, entry := range environ {
		if name, value, ok := strings.Cut(entry, "="); ok && IsHelper(name) {
			values[name] = value
		}
	}
	read := map[string]bool{}
	for name := range values {
		if h, parts, ok := readHelper(name, values); ok {
			helpers = append(helpers, h)
			for _, part := range parts {
				read[part] = true
			}
		}
	}
	slices.SortFunc(helpers, func(a, b Helper) int { return cmp.Compare(a.position(), b.position()) })
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return read[name]
	}), helpers
}

// readHelper reads the helper that starts in the named variable, and returns the names of its parts. It reports false if there is none.
func readHelper(name string, values map[string]string) (h Helper, parts []string, ok bool) {
	kind := name[:min(len(name), len(envHelper))]
	if kind != envHelper && kind != argHelper && kind != wasHelper {
		return Helper{}, nil, false
	}
	index, err := strconv.ParseUint(name[len(kind):], 10, 31)
	if err != nil {
		return Helper{}, nil, false
	}
	variable, head, ok := strings.Cut(values[name], "=")
	if !ok || (kind == argHelper) != (variable == "") {
		return Helper{}, nil, false
	}
	h, parts = Helper{Index: int(index), Variable: variable, Overridden: kind == wasHelper}, []string{name}
	if h.Overridden {
		h.Pieces = []Piece{{Text: head}}
		return h, parts, true
	}
	marked := []string{head} // a mark may begin in one part and end in the next
	for {
		next := partName(name, len(parts))
		if text, set := values[next]; set {
			marked, parts = append(marked, text), append(parts, next)
			continue
		}
		h.Pieces, marked = append(h.Pieces, unmark(strings.Join(marked, ""))...), nil
		if text, set := values[next+dataSuffix]; set {
			h.Pieces, parts = append(h.Pieces, Piece{Text: text, Data: true}), append(parts, next+dataSuffix)
		} else if pair, set := values[next+useSuffix]; set {
			use, text, _ := strings.Cut(pair, "=")
			h.Pieces, parts = append(h.Pieces, Piece{Use: use, Text: text}), append(parts, next+useSuffix)
		} else {
			return h, parts, true
		}
	}
}

// unmark splits text at the marks that Mark put in its template.
func unmark(text string) (pieces []Piece) {
	for text != "" {
		before, marked, _ := strings.Cut(text, markStart)
		use, marked, _ := strings.Cut(marked, ")")
		value, after, closed := strings.Cut(marked, markEnd)
		if !closed {
			return append(pieces, Piece{Text: text})
		}
		pieces, text = append(pieces, Piece{Text: before}, Piece{Use: use, Text: value}), after
	}
	return pieces
}

// Text returns the value as the kubelet made it, without the marks.
func (h Helper) Text() string {
	var b strings.Builder
	for _, piece := range h.Pieces {
		b.WriteString(piece.Text)
	}
	return b.String()
}

// IsHelper reports whether a variable of this name is one that the webhook adds for the runner.
func IsHelper(name string) bool { return strings.HasPrefix(name, HelperPrefix) }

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
const (
	// HelperPrefix starts the name of every helper.
	HelperPrefix = "KEYFERRY_EXPAND_"

	// EscapeUse names the Piece that was an escaped $. No variable can have this name.
	EscapeUse = "="

	envHelper = HelperPrefix + "ENV_" // then the entry's index; the value is VARIABLE=TEMPLATE
	argHelper = HelperPrefix + "ARG_" // then the index in the app's argv; the value is =TEMPLATE
	wasHelper = HelperPrefix + "WAS_" // then the entry's index; the value is VARIABLE=$(VARIABLE)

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

// EnvHelper returns the helper for the env entry at index.
func EnvHelper(index int, variable, marked string) []Entry {
	return split(envHelper+strconv.Itoa(index), Escape(variable)+"="+marked)
}

// ArgHelper returns the helper for the app's argv[index].
func ArgHelper(index int, marked string) []Entry {
	return split(argHelper+strconv.Itoa(index), "="+marked)
}

// WasHelper returns the helper that keeps the value which the env entry at index overrides.
func WasHelper(index int, variable string) []Entry {
	return []Entry{{wasHelper + strconv.Itoa(index), Escape(variable) + "=$(" + variable + ")"}}
}

// split cuts a long template between tokens, where that does not change what the kubelet makes of it.
func split(name, template string) (entries []Entry) {
	start, end := 0, 0
	for token := range Tokens(template) {
		if end > start && end-start+len(token.Raw) > maxHelperBytes {
			entries, start = append(entries, Entry{partName(name, len(entries)), template[start:end]}), end
		}
		end += len(token.Raw)
	}
	return append(entries, Entry{partName(name, len(entries)), template[start:]})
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
	var value strings.Builder
	for {
		part := partName(name, len(parts))
		text, set := values[part]
		if !set {
			break
		}
		parts = append(parts, part)
		value.WriteString(text)
	}
	variable, rest, ok := strings.Cut(value.String(), "=")
	if !ok || (kind == argHelper) != (variable == "") {
		return Helper{}, nil, false
	}

	h = Helper{Index: int(index), Variable: variable, Overridden: kind == wasHelper}
	if h.Overridden {
		h.Pieces, rest = []Piece{{Text: rest}}, ""
	}
	for rest != "" {
		before, marked, _ := strings.Cut(rest, markStart)
		use, marked, _ := strings.Cut(marked, ")")
		text, after, closed := strings.Cut(marked, markEnd)
		if !closed {
			h.Pieces = append(h.Pieces, Piece{Text: rest})
			break
		}
		h.Pieces, rest = append(h.Pieces, Piece{Text: before}, Piece{Use: use, Text: text}), after
	}
	return h, parts, true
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

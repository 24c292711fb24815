package syntax

import (
	"math/rand/v2"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/keyferry/keyferry/internal/testing/yamltest"
)

// checkPieces compares a reading in pieces with one in which the library gets the whole text. It reports whether that is YAML.
func checkPieces(t *testing.T, text string, sizes ...int) bool {
	t.Helper()
	wanted := func(value string) bool { return strings.TrimSpace(value) != "" }
	want, parses := parseYAML(text, wanted, len(text))
	for _, size := range sizes {
		got, ok := parseYAML(text, wanted, size)
		if ok != parses || parses && !reflect.DeepEqual(got, want) {
			diff := cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true }))
			t.Fatalf("%.1000q in pieces of %d: parses is %v; want %v (-want +got):\n%.500s", text, size, ok, parses, diff)
		}
	}
	return parses
}

// A yamlWriter writes random YAML, of which most parses.
type yamlWriter struct{ *rand.Rand }

func (w yamlWriter) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w yamlWriter) properties() string {
	if w.IntN(5) > 0 {
		return ""
	}
	return w.pick("&a ", "&b ", "!t ", "! ", "&b !!str ")
}

func (w yamlWriter) lineEnd() string {
	return w.pick("\n", "\n", "\n", "\n", " # [it's\n", "\n\n", "\n# a: \"\n", " \t\n", "\n      # b:\n")
}

func (w yamlWriter) key() string {
	return w.properties() + w.pick("k", "k", "a.yaml", "<<", `"l m"`, "é ", "[a, b]", "{a: [b], c}", "[]")
}

// flow returns a scalar or a flow collection. gap is the white space between its tokens.
func (w yamlWriter) flow(depth int, gap string) string {
	if depth == 0 || w.IntN(2) == 0 {
		if w.IntN(12) == 0 {
			return w.pick("*a", "*a", "*a", "*a", "*b", `"\/"`)
		}
		return w.properties() + w.pick("v", "é😀", "it's", "a"+gap+"b", `"q\" ]`+gap+`- c: #"`, "'s'' }"+gap+"\"'", `""`, "-1")
	}
	brackets := w.pick("[]", "{}")
	var items []string
	for range w.IntN(5) {
		item := w.flow(depth-1, gap)
		if brackets == "{}" || w.IntN(5) == 0 {
			item = w.pick("a: "+item, "b:"+gap+item, `"c":`+item, "? "+item+gap+": d", w.key()+": "+item, "e: ", "f")
		}
		items = append(items, item)
	}
	return w.properties() + brackets[:1] + w.pick("", gap) + strings.Join(items, w.pick(",", ", ", ","+gap, gap+",")) + brackets[1:]
}

// value returns what follows a key's colon or a dash at that indent.
func (w yamlWriter) value(depth int, indent, indicator string) string {
	inner := indent + w.pick(" ", "  ", "    ")
	switch kind := w.IntN(10); {
	case kind == 0:
		return " " + w.properties() + w.lineEnd()
	case kind == 1:
		return w.pick(" ", "\n"+inner, "\n"+indent) + w.pick("|", ">-", "|+ # c", "|1") + "\n" +
			inner + "a: [\n" + w.pick("", "\n", inner+"# \"b\n") + inner + "- c\n" + w.pick("", "\n")
	case kind < 5 || depth == 0:
		return w.pick(" ", " ", "\n"+inner) + w.flow(3, w.pick(" ", "\n"+inner)) + w.lineEnd()
	case kind == 5 && indicator == "-":
		return " " + w.block(depth-1, indent+"  ", w.pick("-", ":"))[len(indent)+2:]
	case kind == 5:
		return " " + w.properties() + w.lineEnd() + w.block(depth-1, indent, "-")
	default:
		return " " + w.properties() + w.lineEnd() + w.block(depth-1, inner, w.pick("-", ":"))
	}
}

func (w yamlWriter) block(depth int, indent, indicator string) (text string) {
	for range 1 + w.IntN(3) {
		key := ""
		if indicator == ":" && w.IntN(10) == 0 {
			key = "?" + w.value(depth/2, indent, "-") + w.pick("", indent+"? g\n") + indent
		} else if indicator == ":" {
			key = w.key()
		}
		text += indent + key + indicator + w.value(depth, indent, indicator)
	}
	return text
}

func (w yamlWriter) stream() string {
	text := w.pick("", "--- &a a\n---\n", "--- &a a\n--- &b\n") + w.block(3, w.pick("", "", " "), w.pick("-", ":"))
	for range w.IntN(3) {
		text += w.pick("---", "---", "...\n---", "...\n%YAML 1.1\n---") + w.value(2, "", "")
	}
	if w.IntN(20) == 0 { // a line that has to be cut
		item := w.flow(3, " ")
		text += "---\n" + w.pick("", "- ", "k: ") + "[" + strings.Repeat(item+", ", 6000/(len(item)+2)) + w.pick("]\n", "]\n", "]: a\n")
	}
	return strings.ReplaceAll(text, "\n", w.pick("\n", "\n", "\n", "\n", "\r\n", "\r\n", "\r", "\u2028"))
}

func (w yamlWriter) damage(text string) string {
	at := w.IntN(len(text))
	insert := w.pick("", " ", "\t", "\n", ":", ": ", "- ", "? ", ",", "[", "]", "{", "}", `"`, "'", "#", "|", "&c", "*c", "\n---\n", "\xff")
	return text[:at] + insert + text[min(at+w.IntN(3), len(text)):]
}

func TestYAMLInPiecesReadsAsItDoesWhole(t *testing.T) {
	const seeds = 300
	parsed := map[bool]int{}
	for seed := range uint64(seeds) {
		w := yamlWriter{rand.New(rand.NewPCG(seed, 0))}
		text := w.stream()
		for _, text := range []string{text, w.damage(text), w.damage(w.damage(text))} {
			smallest := 1 + len(text)/2000*100
			parsed[checkPieces(t, text, smallest, smallest+w.IntN(100))]++
		}
	}
	if min(parsed[true], parsed[false]) < seeds/2 {
		t.Errorf("%d texts parse and %d do not; want many of each", parsed[true], parsed[false])
	}
	for _, shape := range yamltest.Shapes {
		checkPieces(t, strings.TrimPrefix(shape.Text(30_000), "\uFEFF"), 500, yamlPieceBytes)
	}
}

func TestYAMLIsNotHeldWhole(t *testing.T) {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, shape := range yamltest.Shapes {
		text := strings.TrimPrefix(shape.Text(300_000), "\uFEFF")
		before, peak, scalars := live(), 0, 0
		ParseYAML(text, func(string) bool {
			if scalars++; scalars%5000 == 1 {
				peak = max(peak, live()-before)
			}
			return false
		})
		if peak > 1<<20 {
			t.Errorf("%s: %d KiB are live", shape.Name, peak>>10)
		}
	}
}

func TestNoScalarIsTakenForAComment(t *testing.T) {
	for seed := range uint64(3000) {
		w := yamlWriter{rand.New(rand.NewPCG(seed, 1))}
		text := w.damage(w.block(1, "", ":"))
		text = strings.ReplaceAll(text, "#", "# HASH")
		stream, parses := ParseYAML(text, func(value string) bool { return strings.Contains(value, "HASH") })
		inScalars, outside := 0, 0
		for _, s := range stream.Scalars {
			inScalars += strings.Count(s.Value, "HASH")
		}
		for part := range OutsideYAMLComments(text) {
			outside += strings.Count(part, "HASH")
		}
		if parses && outside < inScalars {
			t.Fatalf("%q has %d in scalars, and only %d outside comments", text, inScalars, outside)
		}
	}
}

// erratic matches what the library reads by how full its buffers are: a byte order mark, and a key such as {? a}.
var erratic = regexp.MustCompile(`\x{FEFF}|[\[{][\s,]*\?.*[\]}]\s*:`)

func FuzzPieces(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(yamlWriter{rand.New(rand.NewPCG(seed, 0))}.block(1, "", ":"), uint8(seed))
	}
	f.Add("%TAG !e! tag:a,2000:\n---\na: b\nc: !e!d e\n", uint8(0))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		if isUTF16 := strings.HasPrefix(text, "\xFF\xFE") || strings.HasPrefix(text, "\xFE\xFF"); !isUTF16 && !erratic.MatchString(text) {
			checkPieces(t, text, 1+int(size))
		}
	})
}

package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"

	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/register"
	"github.com/keyferry/keyferry/internal/syntax"
	"github.com/keyferry/keyferry/internal/syntax/document"
)

// resolves reports whether the runner would read a secret for a value, as a file of any of these names or as a variable.
func resolves(value string) bool {
	documents := []*document.Document{document.ParseValue("A", value, syntax.OfString("A", value), nil)}
	for _, name := range []string{"a.json", "a.yaml", "a.conf"} {
		documents = append(documents, document.Parse(value, name))
	}
	isRead := func(m reference.Match) bool { return m.Err == nil && !m.Escape }
	return slices.ContainsFunc(reference.AllBare.Find(value), isRead) || slices.ContainsFunc(documents, func(d *document.Document) bool {
		return d != nil && slices.ContainsFunc(d.Uses, func(use document.Use) bool { return isRead(use.Match) })
	})
}

// spelt returns a reference, or nearly one, in up to three layers of strings.
func spelt(r *rand.Rand) string {
	text := pick(r, "sm", "pm", "berglas", "SM", "pM", "BerGlas") + pick(r, ":", ":", "%3A", "%3a") +
		pick(r, "/", "/", "/", "%2F") + pick(r, "/", "/", "/", "%2f") + pick(r, "p/s", "9/s", "%70/s", "-a:b/s", "_/o")
	text = fmt.Sprintf(pick(r, "%s", "%s", "$(%s)", "$%%28%s)", "%%24(%s%%29", "a=%s", "a\n%s", "a\t%s\n", "a:\n  %s", "u://a:%s@h", "-p%s",
		"a -p%s", "a\n-p%s", "${a-%s}", "${a_long_name_that_no_window_can_hold+%s}", "=+%s", "a+%s", "%%3D%s", "%%zz%s", "{%s}", "\u2028%s",
		"\u00a0-p%s", "wasm://=%s", "npm://a,%s", "wa%s", "${%s}"), text)
	for range r.IntN(4) {
		text = inString(r, text)
	}
	return text
}

// inString returns JSON or YAML that has the text as a string. The characters around a scheme may have any of their escapes.
func inString(r *rand.Rand, text string) string {
	isYAML, escapesSlashes, odds := r.IntN(2) == 0, r.IntN(3) == 0, 4+r.IntN(60)
	if isYAML && r.IntN(4) == 0 {
		return "a: |-\n  " + strings.ReplaceAll(text, "\n", "\n  ") + "\n"
	}
	short := map[rune]string{'\n': `\n`, '\t': `\t`, '"': `\"`, '\\': `\\`}
	var b strings.Builder
	for i, c := range text {
		startsScheme := reference.StartsWithScheme(text[i:])
		if isYAML && c != ' ' && (r.IntN(odds) == 0 || startsScheme && r.IntN(4) == 0) {
			b.WriteString("\\\n" + strings.Repeat(" ", 1+r.IntN(2)*40))
		}
		switch isEscaped := r.IntN(odds) == 0 || !strings.ContainsRune("smpberglaSMBG:/%23AFaf", c) && r.IntN(3) == 0; {
		case isEscaped && isYAML && c < 0x80:
			fmt.Fprintf(&b, pick(r, `\x%02x`, `\U%08X`), c)
		case isEscaped:
			fmt.Fprintf(&b, `\u%04x`, c)
		case short[c] != "":
			b.WriteString(short[c])
		case c == '/' && escapesSlashes && r.IntN(4) > 0:
			b.WriteString(`\/`)
		default:
			b.WriteRune(c)
		}
	}
	if isYAML {
		return `a: "` + b.String() + "\"\n"
	}
	return `{"a": "` + b.String() + `"}`
}

func newWriter(t *testing.T) guard {
	return newPolicy(t, register.WriterPolicy, authorizerfactory.NewAlwaysDenyAuthorizer())
}

func TestWriterFindsAllThatTheRunnerResolves(t *testing.T) {
	writer, resolved, escaped := newWriter(t), 0, 0
	for seed := range uint64(12_000) {
		r := rand.New(rand.NewPCG(seed, 4))
		value := spelt(r)
		if !resolves(value) {
			continue
		}
		if resolved++; !reference.IsInFile(value) {
			escaped++
		}
		// Another key, or a comment, moves the value to each of base64's alignments, and puts near misses right beside it.
		before := strings.Repeat(" ", int(seed%3)) + pick(r, "", "a long line of text", "a wasm://a", "a fiberglas://a", "helm://a")
		values := map[string]string{"a": before, "b": value}
		if commented := "#" + before + "\n" + value; resolves(commented) {
			values = map[string]string{"a": commented}
		}
		for _, object := range holders(values)[1:] {
			if writer(object) == "" {
				t.Fatalf("seed %d: the writer's policy misses %q in %+v", seed, value, object)
			}
		}
	}
	if resolved < 1000 || escaped < 200 {
		t.Errorf("the generator has drifted: %d values are resolved, and %d of those only behind escapes", resolved, escaped)
	}
}

func TestNoTextHidesAReferenceFromTheWriter(t *testing.T) {
	writer, tried := newWriter(t), 0
	for seed := uint64(0); tried < 24; seed++ {
		r := rand.New(rand.NewPCG(seed, 5))
		value := spelt(r)
		nearMiss := pick(r, "wasm://a", "helm://a", "npm://a", "from%3D", "apm%3A%22", "${sm://p/s}", "fiberglas://a", `wasm:\/\/a`)
		misses := strings.Repeat("# "+nearMiss+"\n", []int{1, 199, 200, 201, 5000, 60_000}[tried%6])
		padding := strings.Repeat("#\n", r.IntN(2)*(corev1.MaxSecretSize-len(misses)-len(value)-10)/2)
		if value = misses + padding + value; !resolves(value) {
			continue
		}
		tried++
		for _, object := range holders(map[string]string{"a": value})[1:] {
			if writer(object) == "" {
				t.Errorf("seed %d: the writer's policy misses a reference after %d bytes with %q", seed, len(value), nearMiss)
			}
		}
	}
}

func TestWriterAllowsAFewNearMisses(t *testing.T) {
	const line = `{"url": "https://example.com/?from%3Dnow", "expr": "up{job=\"api\"}", "chart": "helm://a"},` + "\n"
	writer := newWriter(t)
	for _, nearMiss := range []string{`"wasm://a"`, `\"wasm://a\"`, "use wasm://a", `"aws+sm://a"`, "a=${sm://p/s}", `"npm://a"`, `"q=apm%3A%22"`} {
		values := map[string]string{"a": strings.Repeat(line, 11_000) + strings.Repeat("key: "+nearMiss+", and then more text\n", 3)}
		if got := writer(holders(values)[1]); got != "" {
			t.Errorf("a large ConfigMap with %s: %s", nearMiss, got)
		}
		values["a"] = values["a"][len(line)*10_950:]
		if got := writer(holders(values)[2]); got != "" {
			t.Errorf("binaryData with %s: %s", nearMiss, got)
		}
	}
}

func TestWhoMayWriteIsNotScanned(t *testing.T) {
	values := map[string]string{}
	for i := range 100_000 { // more keys than any scan could read
		values[fmt.Sprint(i)] = "sm://p/s"
	}
	if got := newPolicy(t, register.WriterPolicy, authorizerfactory.NewAlwaysAllowAuthorizer())(holders(values)[1]); got != "" {
		t.Error(got)
	}
}

func TestGuardFindsTheUsualEscapes(t *testing.T) {
	guard := newGuard(t)
	for _, text := range []string{`sm:\/\/p\/s`, `PM:\//p/s`, `berglas:\/\/b\/o`, `a\nsm://p/s`, `a\u003dsm:\/\/p\/s`} {
		for offset := range 3 {
			value := strings.Repeat(" ", offset) + `{"a": "` + text + `"}`
			for _, object := range holders(map[string]string{"a": "text", "b": value}) {
				if got := guard(object); !strings.HasPrefix(got, "key b of ") || !resolves(value) {
					t.Errorf("%s in a %T: %q", value, object, got)
				}
			}
		}
	}
}

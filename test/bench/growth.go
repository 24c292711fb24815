package main

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/syntax/document"
	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/internal/webhook"
	"github.com/keyferry/keyferry/internal/webhook/admission"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// reviewOf returns a review whose containers each have a reference in V0, and then the given values.
func reviewOf(containers, variables int, value func(i int) string) []byte {
	env := []podtest.Object{{"name": "V0", "value": "sm://p/s"}}
	for i := 1; i <= variables; i++ {
		env = append(env, podtest.Object{"name": fmt.Sprint("V", i), "value": value(i)})
	}
	var list []podtest.Object
	for i := range containers {
		list = append(list, podtest.Object{"name": fmt.Sprint("c", i), "command": []string{"/app"}, "env": env})
	}
	return podtest.Review(podtest.JSON(podtest.Object{"spec": podtest.Object{"containers": list}}))
}

func (b *bench) growth() {
	b.references()
	webhookGrowth()
}

// webhookGrowth calls the handler in this process, where its allocations can be counted.
func webhookGrowth() {
	handler := webhook.New(webhook.Settings{RunnerImage: harness.RunnerImage}, admission.NewLogger(io.Discard, slog.LevelInfo))
	measure := func(review []byte) testing.BenchmarkResult {
		return testing.Benchmark(func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				w := httptest.NewRecorder()
				handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(review)))
				if !bytes.Contains(w.Body.Bytes(), []byte(`"patchType"`)) {
					panic(w.Body.String())
				}
			}
		})
	}
	plain := func(int) string { return "value" }

	fmt.Println("\n| Ten times the | From | Time grows | Memory grows |\n|---|---|---|---|")
	for _, axis := range []struct {
		name   string
		from   int
		review func(n int) []byte
	}{
		{"containers", 50, func(n int) []byte { return reviewOf(n, 5, plain) }},
		{"variables", 500, func(n int) []byte { return reviewOf(1, n, plain) }},
		{"references", 500, func(n int) []byte { return reviewOf(1, n, func(i int) string { return fmt.Sprint("sm://p/s", i) }) }},
		{"`$(VAR)` uses, in a chain", 500, func(n int) []byte {
			return reviewOf(1, n, func(i int) string { return fmt.Sprintf("x$(V%d)", i-1) })
		}},
		{"`$(VAR)` uses, in one value", 300, func(n int) []byte {
			return reviewOf(1, 1, func(int) string { return strings.Repeat("x$(V0)", n) })
		}},
	} {
		compare(axis.name, axis.from, measure(axis.review(axis.from)), measure(axis.review(10*axis.from)))
	}
	compare("references in YAML, with 10 KiB of text for each", 10, renderYAML(10), renderYAML(100))
}

func compare(name string, from int, small, large testing.BenchmarkResult) {
	fmt.Printf("| %s | %d | %.1f× | %.1f× |\n", name, from,
		ratio(large.NsPerOp(), small.NsPerOp()), ratio(large.AllocedBytesPerOp(), small.AllocedBytesPerOp()))
}

func renderYAML(references int) testing.BenchmarkResult {
	text := strings.Repeat("- password: sm://p/s\n"+strings.Repeat("- name: a value of some length\n", 337), references)
	return testing.Benchmark(func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			rendered := must(document.Parse(text, "a.yaml").Render(slices.Repeat([]string{"secret"}, references)))
			if strings.Count(rendered, "secret") != references {
				panic("the secrets are not in the file")
			}
		}
	})
}

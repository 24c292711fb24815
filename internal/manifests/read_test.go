package manifests

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = "apiVersion: v1\nkind: Secret\nstringData:\n  a: |\n    é\n---\napiVersion: v1\nkind: Pod\n"

func TestFilesAsEditorsAndShellsSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(sample, "\n", "\r\n"))
	const want = `{"apiVersion":"v1","kind":"Secret","stringData":{"a":"é\n"}} {"apiVersion":"v1","kind":"Pod"}`
	for name, text := range map[string]string{
		"plain":          sample,
		"CRLF":           strings.ReplaceAll(sample, "\n", "\r\n"),
		"BOM":            "\uFEFF---\n" + sample,
		"PowerShell":     utf16,
		"no last line":   strings.TrimSuffix(sample, "\n"),
		"empty and ends": "# top\n---\n---\n\n--- # here\n" + sample + "...\n---\n",
		"JSON":           "\uFEFF" + want,
	} {
		documents, err := Parse(name, []byte(text))
		var got []string
		for _, d := range documents {
			for _, o := range d.Objects {
				got = append(got, strings.TrimSpace(string(o.JSON)))
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: %v\n got %s\nwant %s", name, err, got, want)
		}
	}
}

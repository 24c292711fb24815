//go:build e2e

package syntax

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/testing/rendertest"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// An advice is a secret that a template refuses, the words of the message that a user follows, and what comes of that.
type advice struct {
	file, template, secret string
	says                   string
	outcome                outcome
}

// An outcome follows an advice, and checks the result.
type outcome func(t *testing.T, a advice)

// gives is for advice to change the text. The reader must then get the secret, or want with the secret for its @R@.
func gives(template string, read reader, want ...string) outcome {
	return func(t *testing.T, a advice) {
		t.Helper()
		readsAllBack(t, a.file, []string{a.secret}, read, place{template: template, want: cmp.Or(want...)})
	}
}

// inOther is for advice to move the reference to another file, or with no name to a variable.
func inOther(file string, then outcome) outcome {
	return func(t *testing.T, a advice) {
		t.Helper()
		a.file = file
		then(t, a)
	}
}

// withSecret is for advice to store another secret.
func withSecret(secret string, read reader, want ...string) outcome {
	return func(t *testing.T, a advice) {
		t.Helper()
		a.secret = secret
		gives(a.template, read, want...)(t, a)
	}
}

// leadsTo is for advice that brings a second message.
func leadsTo(template, says string, then outcome) outcome {
	return func(t *testing.T, a advice) {
		t.Helper()
		advice{a.file, template, a.secret, says, then}.try(t)
	}
}

// asFile follows the advice to use destination=tempfile.
func asFile(t *testing.T, a advice) {
	t.Helper()
	takesFile(a.template)(t, a)
}

func takesFile(template string) outcome {
	return func(t *testing.T, a advice) {
		t.Helper()
		source := rendertest.Expand(strings.Replace(template, "@R@", "@R?destination=tempfile@", 1))
		out, err := rendertest.Render(resolve.Input{
			Mounts: []resolve.Mount{{Path: "/" + a.file, Root: "/source"}}, FS: fstest.MapFS{"source": {Data: []byte(source)}},
			TempDir: "/tmp/secrets",
		}, a.secret)
		harness.Check(t, err)
		text, err := out.Trees[0].Files[0].Text()
		harness.Check(t, err)
		if file := out.Destinations[0]; file.Content != a.secret || !strings.Contains(text, file.Path) {
			t.Errorf("%s has %q, and the app reads %q", file.Path, file.Content, text)
		}
	}
}

// asVariable follows the advice to give the secret a variable of its own.
var asVariable = inOther("", gives("@R@", asItIs))

var asItIs = each(func(text string) (string, error) { return text, nil })

func (a advice) message() string {
	_, err := rendertest.Text(a.file, a.template, a.secret)
	if err == nil {
		return ""
	}
	return err.Error()
}

func (a advice) try(t *testing.T) {
	t.Helper()
	if message := a.message(); !strings.Contains(message, a.says) {
		t.Fatalf("%q with %q: the message is %q; want one with %q", a.template, a.secret, message, a.says)
	}
	a.outcome(t, a)
}

func allAdvice() []advice {
	return slices.Concat(generalAdvice(), shellAdvice(), settingsAdvice(), serverAdvice())
}

func TestAdviceWorks(t *testing.T) {
	t.Parallel()
	for _, a := range allAdvice() {
		t.Run(cmp.Or(a.file, "variable"), func(t *testing.T) {
			t.Parallel()
			a.try(t)
		})
	}
}

// A Refusal has a row if some row's message has all of the strings that are written out in it.
func TestEveryRefusalHasItsAdviceTried(t *testing.T) {
	t.Parallel()
	var messages []string
	for _, a := range allAdvice() {
		messages = append(messages, a.message())
	}
	files, refusals := token.NewFileSet(), 0
	harness.Check(t, filepath.WalkDir("../../internal/syntax", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if !isRefusal(node) {
				continue
			}
			refusals++
			parts := stringsIn(node)
			hasAll := func(message string) bool {
				return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(message, part) })
			}
			if len(parts) == 0 || !slices.ContainsFunc(messages, hasAll) {
				t.Errorf("%s: no row of allAdvice gets the refusal %q", files.Position(node.Pos()), parts)
			}
		}
		return nil
	}))
	if refusals == 0 {
		t.Error("found no refusals")
	}
}

func isRefusal(node ast.Node) bool {
	literal, ok := node.(*ast.CompositeLit)
	return ok && literal.Type != nil && strings.TrimPrefix(types.ExprString(literal.Type), "syntax.") == "Refusal"
}

// stringsIn returns the text of each string literal, cut at any %d.
func stringsIn(root ast.Node) (parts []string) {
	for node := range ast.Preorder(root) {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, _ := strconv.Unquote(literal.Value)
			parts = append(parts, strings.Split(text, "%d")...)
		}
	}
	return parts
}

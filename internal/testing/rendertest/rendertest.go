// Package rendertest puts one secret into a text, as the runner would.
//
// In a template, @R@ stands for a reference, and @R?OPTIONS@ for one with options.
package rendertest

import (
	"cmp"
	"path"
	"regexp"
	"strings"
	"testing/fstest"

	"github.com/keyferry/keyferry/internal/resolve"
)

var placeholder = regexp.MustCompile(`@R(\?[^@]*)?@`)

// Expand returns a template with its references spelt out.
func Expand(template string) string { return placeholder.ReplaceAllString(template, "$$(sm://p/s$1)") }

// Render resolves every reference to secret. Its error is the first problem.
func Render(in resolve.Input, secret string) (resolve.Output, error) {
	plan, problems := resolve.Discover(in)
	secrets := resolve.Secrets{}
	for _, request := range plan.Requests() {
		secrets[request.Secret] = resolve.Result{Data: []byte(secret)}
	}
	out, more := plan.Render(secrets)
	if problems = append(problems, more...); len(problems) > 0 {
		return out, problems[0]
	}
	return out, nil
}

// Text returns the content of the file with that name. For $NAME, or with no name, it returns the value of a variable.
func Text(name, template, secret string) (string, error) {
	variable, isVariable := strings.CutPrefix(cmp.Or(name, "$V"), "$")
	in := resolve.Input{Env: []string{variable + "=" + Expand(template)}}
	if !isVariable {
		in = resolve.Input{
			Mounts: []resolve.Mount{{Path: path.Join("/", name), Root: "/source"}},
			FS:     fstest.MapFS{"source": {Data: []byte(Expand(template))}},
		}
	}
	out, err := Render(in, secret)
	switch {
	case err != nil:
		return "", err
	case !isVariable:
		return out.Trees[0].Files[0].Text()
	default:
		return strings.TrimPrefix(cmp.Or(out.Env...), variable+"="), nil
	}
}

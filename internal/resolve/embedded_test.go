package resolve

import (
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
)

// renderV returns the variable V with every reference resolved to secret, or the code of the first problem.
func renderV(in Input, secret string) string {
	plan, problems := Discover(in)
	secrets := Secrets{}
	for _, request := range plan.Requests() {
		secrets[request.Secret] = Result{Data: []byte(secret)}
	}
	out, more := plan.Render(secrets)
	if problems = append(problems, more...); len(problems) > 0 {
		return string(problems[0].Code)
	}
	return strings.TrimPrefix(out.Env[0], "V=")
}

func TestVariableFromAKeyIsReadAsAFile(t *testing.T) {
	const unchanged = ""
	for _, c := range []struct{ text, want string }{
		{"a: sm://p/s\nb: c\n", "a: \"ab #3\"\nb: c\n"},
		{"a: b # sm://p/s\n# $(sm://p/s)\n", unchanged},
		{"a: b\nhelp: rotate sm://p/s monthly\n", unchanged},
		{`{"a": "sm:\/\/p\/s"}`, `{"a": "ab #3"}`},
		{`{"a": "\u0073m://p/s"}`, string(diag.ReferenceMalformed)},
		{"a: b\nc: sm://p/s?mode=0600\n", string(diag.ReferenceMalformed)},
		{"a: b\nc: sm://p/s?fields=all\n", string(diag.ReferenceMalformed)},
		{"a: b\nc: $$(sm://p/s)\n", "a: b\nc: $(sm://p/s)\n"},
	} {
		in := Input{Env: []string{"V=" + c.text}, Bare: Bare{Keyed: map[string]bool{"V": true}}}
		if c.want == unchanged {
			c.want = c.text
		}
		if got := renderV(in, "ab #3"); got != c.want {
			t.Errorf("%q\n got %q\nwant %q", c.text, got, c.want)
		}
	}
}

func TestStraysInAVariablesDocument(t *testing.T) {
	in := Input{Env: []string{"V=a: $(sm://p/s)\nb: sm://p/t\n"}}
	for _, want := range []int{1, 0} {
		if plan, _ := Discover(in); len(plan.Strays()) != want || len(plan.Uses()) != 2-want {
			t.Errorf("with %+v: strays %v, uses %v", in.Bare, describe(plan.Strays()), describe(plan.Uses()))
		}
		in.Bare.EnvFrom = true
	}
}

func TestDocumentThatIsBuiltFromOtherVariables(t *testing.T) {
	const collector = "exporters: {}\nservice: {}\n"
	for _, c := range []struct {
		used         contract.Piece
		secret, want string
	}{
		{contract.Piece{Use: "W", Text: "host"}, "a #$", "a: host\nb: \"a #\\u0024\\u0024\"\n"},
		{contract.Piece{Use: "W", Text: "sm://p/s"}, "a #$", "a: a #$\nb: \"a #$$\"\n"},
		{contract.Piece{Data: true, Text: "'$(sm://p/s)"}, "007", "a: '$(sm://p/s)\nb: \"007\"\n"},
	} {
		h := contract.Helper{Variable: "V", Pieces: []contract.Piece{{Text: collector + "a: "}, c.used, {Text: "\nb: $(sm://p/s)\n"}}}
		if got := renderV(Input{Env: []string{"V=" + h.Text()}, Helpers: []contract.Helper{h}}, c.secret); got != collector+c.want {
			t.Errorf("with %+v: %q", c.used, got)
		}
	}
}

func TestDocumentIsUsedInAnotherVariable(t *testing.T) {
	const text = "a: $(sm://p/s)\nb: c"
	h := contract.Helper{Variable: "V", Pieces: []contract.Piece{{Text: "$(sm://p/s)="}, {Use: "W", Text: text}}}
	if got := renderV(Input{Env: []string{"V=" + h.Text(), "W=" + text}, Helpers: []contract.Helper{h}}, "#"); got != "#=a: \"#\"\nb: c" {
		t.Errorf("got %q", got)
	}
}

func TestLaterRunnerDoesNotReadAHiddenSecretAsAReference(t *testing.T) {
	plan, _ := Discover(Input{Env: []string{`V={"a": "$(sm://p/s)"}`}})
	out, _ := plan.Render(Secrets{plan.Requests()[0].Secret: {Data: []byte("$(sm://p/other)")}})
	if next, _ := Discover(Input{Env: out.Env, Data: Data{Digests: out.Digests()}}); len(next.Uses()) != 0 {
		t.Errorf("%q has %v", out.Env, describe(next.Uses()))
	}
}

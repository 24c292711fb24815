package runner

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func TestInline(t *testing.T) {
	c := newContainer(t)
	c.google.Set("p/pw", "p@ss/w:rd#1 ")
	c.google.Set("p/json", `{"a": "`+base64.StdEncoding.EncodeToString([]byte("it's\n"))+`"}`)
	want := map[string]string{}
	for value, resolved := range map[string]string{
		" $(sm://shop-prod/db)\n":                                     password,
		"$(sm://shop-prod/db),$(sm://p/pw)":                           password + ",p@ss/w:rd#1 ",
		"redis://default:$(sm://p/pw)@cache:6379":                     "redis://default:p%40ss%2Fw%3Ard%231%20@cache:6379",
		"redis://:" + url.QueryEscape("$(sm://p/pw)"):                 "redis://:p%40ss%2Fw%3Ard%231%20",
		"a $(sm://p/json?key=a&decode=base64&trim=true&encode=shell)": `a 'it'\''s'`,
		"sm://p/json?key=a&decode=base64":                             "it's\n",
		"sm://p/pw?encode=base64":                                     "cEBzcy93OnJkIzEg",
		"$(sm://p/absent?optional=true)":                              unset,
		"<$(sm://p/absent?optional=true)>":                            "<>",
		"$$(sm://p/pw) ${sm://p/pw} sm://p/pw":                        "$(sm://p/pw) ${sm://p/pw} sm://p/pw",
	} {
		name := fmt.Sprint("V", len(want))
		c.env, want[name] = append(c.env, name+"="+value), resolved
	}
	want["ARG"] = "-p" + password
	c.start("env", "-0", "ARG=-p$(sm://shop-prod/db)").wantEnv(want)
}

func TestInlineFaultsAreListedTogether(t *testing.T) {
	c := newContainer(t, "A=x$(sm://p/absent)", "B=x$(sm://"+marker+")", "C=x$(sm://shop-prod/db?decode=base64)",
		"D=x$(sm://p/binary?encode=json)")
	c.google.Set("p/binary", marker+"\xff")
	c.start("echo", "$(sm://p/s", "$(sm://p/s?fields=all)").wantRefusal(exitCannotResolve,
		"A (sm://p/absent): not found", "B: malformed", "C (sm://shop-prod/db): the secret is not base64",
		"D (sm://p/binary): the secret is not UTF-8", "argument 1: malformed",
		"argument 2: malformed reference: fields=all")
}

// These go through the webhook and the model of the kubelet, since $$ and $(VAR) are the kubelet's.
func TestInlineBesideTheKubeletsExpansion(t *testing.T) {
	const a, encoded = "<a $(A) $$>", "%3Ca%20%24%28A%29%20%24%24%3E"
	c := corev1.Container{EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{}}}}
	want := map[string]string{"D": "image", "FROM": "x://:" + encoded + "@h $(sm://p/a)", "BASE": "pg://"}
	for _, v := range [][3]string{
		{"WHOLE", "$(sm://p/a)", a},
		{"BARE", "sm://p/b", "sm://p/a"},
		{"AS_VARIABLE", "x://:$(WHOLE)@h", "x://:" + a + "@h"},
		{"QUERY", "x://h?a=$(WHOLE)&b=$(sm://p/a)", "x://h?a=" + a + "&b=" + encoded},
		{"KEYWORDS", "host=db user=$(WHOLE) password=$(sm://p/a)", "host=db user=" + a + " password='" + a + "'"},
		{"JSON", `{"a": $(WHOLE), "b": $(sm://p/a)}`, `{"a": ` + a + `, "b": "` + a + `"}`},
		{"MIXED", "$(BASE)$(BARE):$(sm://p/a)@h/$(FROM)", "pg://sm://p/a:" + encoded + "@h/" + want["FROM"]},
		{"ESCAPED", "$$(sm://p/a)", "$(sm://p/a)"},
		{"DOLLARS", "$$$(sm://p/a) $$$$(sm://p/a) $(ESCAPED)", "$" + a + " $$(sm://p/a) $(sm://p/a)"},
		{"SALT", "salt$", "salt$"},
		{"SALTED", "$(SALT)$(sm://p/a)", "salt$" + a},
		{"DATA", "$$($(BARE))", "$(sm://p/a)"},
	} {
		c.Env, want[v[0]] = append(c.Env, corev1.EnvVar{Name: v[0], Value: v[1]}), v[2]
	}
	c.Args = []string{"$(sm://p/a)", "$$(sm://p/a)", "$(ESCAPED)=$(WHOLE)=$(sm://p/c)"}

	got, _ := throughKeyferry(t, c, map[string]string{"FROM": "x://:$(sm://p/a)@h $$(sm://p/a)", "BASE": "pg://"})
	wantArgv := []string{"/app", a, "$(sm://p/a)", "$(sm://p/a)=" + a + "=" + vault["sm://p/c"]}
	if diff := cmp.Diff(want, variablesOf(got)) + cmp.Diff(wantArgv, got.Argv); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOptionalInlineValueKeepsTheEarlierOne(t *testing.T) {
	c := corev1.Container{Env: []corev1.EnvVar{{Name: "A", Value: "earlier"}, {Name: "A", Value: "$(" + absent + ")"}}}
	if got, _ := throughKeyferry(t, c, nil); variablesOf(got)["A"] != "earlier" {
		t.Errorf("the app gets %q", got.Env)
	}
}

func TestMode(t *testing.T) {
	c := newContainer(t, "A=sm://shop-prod/db?destination=a&mode=0644", "B=--key=$(sm://shop-prod/db?destination=b&mode=440)")
	c.env = append(c.env, "C_FILE="+c.write("c", "$(sm://shop-prod/db?mode=0444)\n"))
	env := c.start().appEnv()
	for path, mode := range map[string]os.FileMode{c.dir + "/a": 0o644, c.dir + "/b": 0o440, env["C_FILE"]: 0o444} {
		if info, err := os.Stat(path); err != nil || info.Mode() != mode || c.read(path) != password || env["B"] != "--key=b" {
			t.Errorf("%s: %v, %v; want mode %s. B=%s", path, info, err, mode, env["B"])
		}
	}
}

func TestSecondRunnerDoesNotReadItsArguments(t *testing.T) {
	c := newContainer(t).installed()
	defer c.startApp()()
	if _, stderr := c.start("echo", "x$(sm://shop-prod/db)").wait(exitCannotResolve); !strings.Contains(stderr, "second runner") ||
		len(c.google.Calls()) > 0 {
		t.Errorf("after calls %q: %s", c.google.Calls(), stderr)
	}
}

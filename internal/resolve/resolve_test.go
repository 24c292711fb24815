package resolve

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	pointers "unsafe" // the package has a function of that name
	"weak"

	"github.com/google/go-cmp/cmp"

	"github.com/keyferry/keyferry/internal/diag"
)

// Package runner tests this one as a whole: through the real program, and against a model of the kubelet.

func describe(uses []Use) (lines []string) {
	for _, u := range uses {
		line := u.At.String() + ": "
		if u.Secret.Name != "" {
			line += u.Secret.String()
		}
		if u.Via != "" {
			line += " via " + u.Via
		}
		if u.Problem != nil {
			line += " " + string(diag.From(u.Problem).Code)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestUses(t *testing.T) {
	plan, problems := Discover(Input{
		Env: []string{
			"A=sm://p/a", "LATE=sm://p/" + Unknown, "BAD=x$(sm://p)", "KEY_FILE=key", "TEXT=u:sm://p/g@h -x=sm://p/b $(sm://p/c) $$(sm://p/d)",
		},
		Argv:   []string{"app", "-p$(sm://p/" + Unknown + ")", "--name=sm://p/e"},
		Mounts: []Mount{{Path: "/conf", Root: "/source"}},
		Dir:    "/home",
		FS:     fstest.MapFS{"home/key": {Data: []byte("sm://p/key\n")}, "source/a.yaml": {Data: []byte("a: 1\nb: sm://p/f\n")}},
	})
	want := []string{
		`file "/conf/a.yaml", line 2: sm://p/f`,
		`variable "A": sm://p/a`,
		`variable "LATE": `,
		`variable "BAD":  reference-malformed`,
		`variable "KEY_FILE": sm://p/key via key`,
		`variable "TEXT": sm://p/g`,
		`variable "TEXT": sm://p/c`,
		`argument 1: `,
	}
	wantStrays := []string{`variable "TEXT": sm://p/b reference-embedded`, `argument 2: sm://p/e reference-embedded`}
	if diff := cmp.Diff(want, describe(plan.Uses())) + cmp.Diff(wantStrays, describe(plan.Strays())); diff != "" || len(problems) != 1 {
		t.Errorf("%s\n(-want +got):\n%s", problems, diff)
	}
}

func TestPlanDoesNotKeepThePreviousOne(t *testing.T) {
	plan, _ := Discover(Input{Env: []string{"DB=sm://p/s"}})
	first := weak.Make(plan)
	plan, _ = plan.Rediscover()
	runtime.GC()
	if first.Value() != nil || len(plan.Uses()) != 1 {
		t.Error("every refresh would keep its plan for good")
	}
}

// manyKeys returns a function that renders one variable for each of a JSON secret's keys.
func manyKeys(t testing.TB, keys int) func() {
	var env, fields []string
	for i := range keys {
		env = append(env, fmt.Sprintf("V%d=sm://p/s?key=/all/k%[1]d", i))
		fields = append(fields, fmt.Sprintf(`"k%d": "value"`, i))
	}
	plan, _ := Discover(Input{Env: env})
	secrets := Secrets{plan.Requests()[0].Secret: {Data: []byte(`{"all": {` + strings.Join(fields, ",") + "}}")}}
	return func() {
		if out, problems := plan.Render(secrets); len(problems) > 0 || out.Env[0] != "V0=value" {
			t.Fatal(problems, out.Env[0])
		}
	}
}

func TestSecretIsParsedOnceForAllItsKeys(t *testing.T) {
	few, many := testing.AllocsPerRun(1, manyKeys(t, 100)), testing.AllocsPerRun(1, manyKeys(t, 1000))
	if many > 15*few {
		t.Errorf("ten times the keys take %.0f times the allocations", many/few)
	}
}

func BenchmarkKeys(b *testing.B) {
	for _, keys := range []int{100, 1000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			render := manyKeys(b, keys)
			for b.Loop() {
				render()
			}
		})
	}
}

func TestPlanWithoutFilesHoldsNoneOfThem(t *testing.T) {
	for name, content := range map[string]string{"a.yaml": "a: sm://p/s\n", "a.json": `["sm://p/s"]`, "a.properties": "a=sm://p/s\n"} {
		plan, problems := Discover(Input{
			Mounts: []Mount{{Path: "/conf", Root: "/source"}},
			FS:     fstest.MapFS{"source/" + name: {Data: []byte(content + strings.Repeat("\n", 1000))}},
		})
		text := weak.Make(pointers.StringData(plan.trees[0].Files[1].Content))
		plan = plan.WithoutFiles()
		runtime.GC()
		if text.Value() != nil || len(plan.Uses()) != 1 || problems != nil {
			t.Errorf("%s: held is %v, with %d uses and %v", name, text.Value() != nil, len(plan.Uses()), problems)
		}
	}
}

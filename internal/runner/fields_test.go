package runner

import (
	"fmt"
	"testing"
)

const jsonSecret = "\uFEFF" + ` {"text": "` + marker + `\u00e9\n", "big": 12345678901234567890.10, "on": true, "none": null,
	"a/b": {"list": [1,  {"x~": "deep"}]}, "a.b": "dotted"}` + "\n"

func TestKey(t *testing.T) {
	c := newContainer(t)
	c.google.Set("p/s", jsonSecret)
	want := map[string]string{}
	for options, value := range map[string]string{
		"key=text":                        marker + "é\n",
		"key=text&trim=true":              marker + "é",
		"key=big":                         "12345678901234567890.10",
		"key=/on":                         "true",
		"key=none&optional=true":          unset,
		"key=a.b":                         "dotted",
		"key=a/b":                         `{"list": [1,  {"x~": "deep"}]}`,
		"key=/a~1b/list/1/x~0":            "deep",
		"key=TEXT&optional=true":          unset,
		"key=/a~1b/list/2&optional=true":  unset,
		"key=/a~1b/list/01&optional=true": unset,
		"key=/text/inside&optional=true":  unset,
	} {
		name := fmt.Sprint("V", len(want))
		c.env, want[name] = append(c.env, name+"=sm://p/s?"+options), value
	}
	c.start().wantEnv(want)
}

func TestFields(t *testing.T) {
	c := newContainer(t, "Z=sm://p/first?fields=all", "A=sm://p/second?fields=all", "P=sm://p/second?fields=all&prefix=P_&trim=true",
		"ENTRY=entry", "IMAGE=image")
	c.google.Set("p/first", `{"BOTH": "first", "ENTRY": "field", "IMAGE": "field", "Z": "own name"}`)
	c.google.Set("p/second", `{"BOTH": "second\n", "n": 1.0, "NULL": null}`)
	want := map[string]string{"A": unset, "P": unset, "Z": "own name", "ENTRY": "entry", "IMAGE": "image", "BOTH": "first", "n": "1.0", "NULL": unset,
		"P_BOTH": "second"}
	c.start().wantEnv(want) // by hand, all that is set wins, and secrets with fields=all go by name

	c.flags = append(c.flags, "--declared=Z,ENTRY,A,P")
	want["IMAGE"], want["BOTH"] = "field", "second\n"
	c.start().wantEnv(want)
}

func TestSecretThatDoesNotFitItsOptions(t *testing.T) {
	for _, k := range []struct{ options, secret, want string }{
		{"key=a", marker, "not JSON"},
		{"key=a&optional=true", `{"a": ` + marker, "not JSON"},
		{"key=a", `{"a": "` + marker + "\xff\"}", "not JSON"},
		{"key=a&optional=true", `"` + marker + `"`, "not a JSON object or array"},
		{"key=a", `{"` + marker + `": 1}`, `no such key as "a"`},
		{"fields=all", marker, "not JSON"},
		{"fields=all", `["` + marker + `"]`, "not a JSON object"},
		{"fields=all", `{"LD_` + marker + `": 1}`, "starts with LD_ or KEYFERRY_"},
		{"fields=all&prefix=KEY", `{"FERRY_TIMEOUT": 1}`, "starts with LD_ or KEYFERRY_"},
		{"fields=all", `{"` + marker + `=": 1}`, "cannot be a variable's"},
		{"fields=all", `{"` + marker + `": "\u0000"}`, "destination=tempfile"},
	} {
		t.Run(k.want, func(t *testing.T) {
			c := newContainer(t, "V=sm://p/s?"+k.options)
			c.google.Set("p/s", k.secret)
			c.start().wantRefusal(exitCannotResolve, "V (sm://p/s): ", k.want)
		})
	}
}

package reference

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/secrettest"
)

// show writes each match as <secret's name, and the encoding for its place>.
func show(text string, matches []Match) string {
	var b strings.Builder
	from := 0
	for _, m := range matches {
		b.WriteString(text[from:m.Start])
		switch from = m.End; {
		case m.Escape:
			b.WriteString(m.Literal)
		case m.Err != nil:
			b.WriteString("<bad>")
		default:
			fmt.Fprintf(&b, "<%s>", strings.TrimSpace(m.Secret.Name+" "+string(m.Place)))
		}
	}
	return b.String() + text[from:]
}

func TestFind(t *testing.T) {
	for text, want := range map[string]string{
		" $(sm://p/s?fields=all)\n":              "<s>",
		"a$(SM://p/a),$(berglas://b/o)$(A)":      "a<a>,<o>$(A)",
		"$(echo $(sm://p/s))":                    "$(echo <s>)",
		"sm://p/s ${sm://p/s} (sm://p/s) $(sm:)": "sm://p/s ${sm://p/s} (sm://p/s) $(sm:)",
		"$$(sm://p/s) $$$(sm://p/s)":             "$(sm://p/s) $$(sm://p/s)",
		"%24%24%28sm%3A%2F%2Fp%2Fs%29":           "%24%28sm%3A%2F%2Fp%2Fs%29",

		"pg://$(sm://p/u):$(sm://p/s#2)@$(sm://p/h)/$(sm://p/d)?a=@": "pg://<u url>:<s url>@<h>/<d>?a=@",
		"a://h:$(sm://p/port)/x@y b://u:x$(sm://p/s)x@h":             "a://h:<port>/x@y b://u:x<s url>x@h",
		"user:$(sm://p/s)@tcp(db)/shop":                              "user:<s>@tcp(db)/shop",
		"r://:$(sm://p/s?encode=raw)@h":                              "r://:<s>@h",
		"%24%28sm%3A%2F%2Fp%2Fs%3Fkey%3Da%29":                        "<s url>",
		"%24(sm%3a%2f%2fp%2fs) $%28sm%3A//p/s%29":                    "<s url> <s url>",

		strings.Repeat("$(sm://p/s)", 12000): "<bad>",
		"$(sm://p/s":                         "<bad>p/s",
		"$(sm://$(PROJECT)/s)":               "<bad>$(PROJECT)/s)",
		"$(sm://) $(sm://p)":                 "<bad> <bad>",
		"x$(sm://p/s?fields=all)":            "x<bad>",
		"x$(sm://p/s?mode=0440)":             "x<bad>",
		"%24%28sm%3A%2F%2Fp%2Fs%%29":         "<bad>",
	} {
		matches := Find(text)
		if got := show(text, matches); got != want || HasInline(text) != (matches != nil) {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestReadersUndoEachEncoding(t *testing.T) {
	var script, words strings.Builder
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		text, data := secrettest.Text(r), secrettest.Bytes(r)
		encode := func(e Encoding, secret string) string {
			encoded, _ := e.Apply(secret)
			return encoded
		}

		u, err := url.Parse("a://" + encode(URL, text) + ":" + encode(URL, data) + "@host/path?q=" + encode(URL, data))
		if err != nil {
			t.Fatal(err)
		}
		if password, _ := u.User.Password(); u.User.Username() != text || password != data || u.Query().Get("q") != data ||
			u.Host+u.Path != "host/path" {
			t.Fatalf("url of %q: %s", data, u)
		}
		var fromJSON string
		if err := json.Unmarshal([]byte(`"`+encode(JSON, text)+`"`), &fromJSON); err != nil || fromJSON != text {
			t.Fatalf("json of %q: %q, %v", text, fromJSON, err)
		}
		if decoded, ok := DecodeBase64(encode(Base64, data) + "\r\n"); !ok || string(decoded) != data {
			t.Fatalf("base64 of %q: %q", data, decoded)
		}
		if encoded, err := XML.Apply(text); err == nil {
			var e struct {
				Attr string `xml:"a,attr"`
				Text string `xml:",chardata"`
			}
			if err := xml.Unmarshal([]byte("<e a='"+encoded+"'>"+encoded+"</e>"), &e); err != nil || e.Attr != text || e.Text != text {
				t.Fatalf("xml of %q: %q, %v", text, e, err)
			}
		}
		if encoded, err := Shell.Apply(data); err == nil {
			script.WriteString("printf '<%s>' " + encoded + "\n")
			words.WriteString("<" + data + ">")
		}
	}
	sh := exec.Command("sh")
	sh.Stdin = strings.NewReader(script.String())
	if out, err := sh.Output(); err != nil || string(out) != words.String() || len(out) == 0 {
		t.Errorf("sh did not read back every secret: %v", err)
	}
}

func TestEncodings(t *testing.T) {
	const refused = "(refused)"
	for _, c := range []struct {
		encoding     Encoding
		secret, want string
	}{
		{Properties, " a=b:#!\\\n\té😀", `\ a\=b\:\#\!\\\u000a\u0009\u00e9\ud83d\ude00`},
		{URL, "a b+", "a%20b%2B"},
		{Raw, "\xff\n", "\xff\n"},
		{Unquoted, "p@ss/w:rd=é%*", "p@ss/w:rd=é%*"},
		{Properties, "\xff", refused}, {JSON, "\xff", refused}, {XML, "\x01", refused}, {Shell, "\x00", refused},
	} {
		got, err := c.encoding.Apply(c.secret)
		if err != nil {
			got = refused
		}
		if got != c.want {
			t.Errorf("%s of %q: %q; want %q", c.encoding, c.secret, got, c.want)
		}
	}
	for _, r := range " \t\n\u00a0\x00\x7f\"'`\\$#;<>&" {
		if _, err := Unquoted.Apply("a" + string(r)); err == nil {
			t.Errorf("%q passes as safe", r)
		}
	}
}

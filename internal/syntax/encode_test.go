package syntax

import (
	"encoding/json"
	"encoding/xml"
	"math/rand/v2"
	neturl "net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/testing/secrettest"
)

func TestReadersUndoEachEncoding(t *testing.T) {
	var script, words strings.Builder
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		text, data := secrettest.Text(r), secrettest.Bytes(r)
		encode := func(e reference.Encoding, secret string) string {
			encoded, _ := Encoder(e)(secret)
			return encoded
		}

		u, err := neturl.Parse("a://" + encode(reference.URL, text) + ":" + encode(reference.URL, data) + "@host/path?q=" + encode(reference.URL, data))
		if err != nil {
			t.Fatal(err)
		}
		if password, _ := u.User.Password(); u.User.Username() != text || password != data || u.Query().Get("q") != data ||
			u.Host+u.Path != "host/path" {
			t.Fatalf("url of %q: %s", data, u)
		}
		var fromJSON string
		if err := json.Unmarshal([]byte(`"`+encode(reference.JSON, text)+`"`), &fromJSON); err != nil || fromJSON != text {
			t.Fatalf("json of %q: %q, %v", text, fromJSON, err)
		}
		if decoded, ok := reference.DecodeBase64(encode(reference.Base64, data) + "\r\n"); !ok || string(decoded) != data {
			t.Fatalf("base64 of %q: %q", data, decoded)
		}
		if encoded, err := Encoder(reference.XML)(text); err == nil {
			var e struct {
				Attr string `xml:"a,attr"`
				Text string `xml:",chardata"`
			}
			if err := xml.Unmarshal([]byte("<e a='"+encoded+"'>"+encoded+"</e>"), &e); err != nil || e.Attr != text || e.Text != text {
				t.Fatalf("xml of %q: %q, %v", text, e, err)
			}
		}
		if encoded, err := Encoder(reference.Shell)(data); err == nil {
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
		encoding     reference.Encoding
		secret, want string
	}{
		{reference.Properties, " a=b:#!\\\n\té😀", `\ a\=b\:\#\!\\\u000a\u0009\u00e9\ud83d\ude00`},
		{reference.URL, "a b+", "a%20b%2B"},
		{reference.Raw, "\xff\n", "\xff\n"},
		{reference.Properties, "\xff", refused}, {reference.JSON, "\xff", refused}, {reference.XML, "\x01", refused}, {reference.Shell, "\x00", refused},
	} {
		got, err := Encoder(c.encoding)(c.secret)
		if err != nil {
			got = refused
		}
		if got != c.want {
			t.Errorf("%s of %q: %q; want %q", c.encoding, c.secret, got, c.want)
		}
	}
	for _, r := range " \t\n\u00a0\x00\x7f\"'`\\$#;<>&" {
		if _, err := Unknown.Elsewhere("a" + string(r)); err == nil {
			t.Errorf("%q passes as safe", r)
		}
	}
	if _, err := Unknown.Elsewhere("p@ss/w:rd=é%*"); err != nil {
		t.Error(err)
	}
}

func TestEveryEncodingIsCarriedOut(t *testing.T) {
	for _, name := range reference.Encodings {
		_, err := Encoder(name)("a b")
		if isContextFree, isFormat := err == nil, named(name) != nil; isContextFree == isFormat {
			t.Errorf("encode=%s must be either context-free or a format's name", name)
		}
	}
	for _, f := range formats {
		if f.Name != "" && !slices.Contains(reference.Encodings, f.Name) {
			t.Errorf("the grammar lacks encode=%s", f.Name)
		}
	}
}

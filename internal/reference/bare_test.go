package reference

import (
	"cmp"
	"strconv"
	"strings"
	"testing"
)

func TestBareReferences(t *testing.T) {
	const left = "" // as it is
	for _, c := range []struct {
		text       string
		own, keyed string // what InURLs and AllBare find
		isStray    bool   // in a Pod's own text
	}{
		{"postgres://app:sm://p/s@db/shop", "postgres://app:<s>@db/shop", "postgres://app:<s>@db/shop", false},
		{"redis://:sm://p/s?key=a#3@cache", "redis://:<s>@cache", "redis://:<s>@cache", false},
		{"amqp://app:sm%3A%2F%2Fp%2Fs@mq", "amqp://app:<s url>@mq", "amqp://app:<s url>@mq", false},
		{"amqp://app:sm:%2F%2Fp%2Fs@mq", "amqp://app:<s url>@mq", "amqp://app:<s url>@mq", false},
		{"app:sm://p/s@tcp(db)/shop", "app:<s>@tcp(db)/shop", "app:<s>@tcp(db)/shop", false},
		{"https://sm://p/u:sm://p/s@h", "https://<u>:<s>@h", "https://<u>:<s>@h", false},
		{"https://sm://p/token@h", "https://<token>@h", "https://<token>@h", false},
		{"a://u:sm://p/a@h,b://u:sm://p/b@h", "a://u:<a>@h,b://u:<b>@h", "a://u:<a>@h,b://u:<b>@h", false},

		{"--user=app --password=sm://p/s", left, "--user=app --password=<s>", true},
		{"sm://p/a,sm://p/b;pm://p/c", left, "<a>,<b>;<c>", true},
		{"a,sm://p/s?trim=true,b", left, "a,<s>,b", true},
		{"x=sm://p/s?key=a,y=b", left, "x=<s>,y=b", true},
		{"x=sm://p/s?key=a,b", left, "x=<s>", true}, // the key a,b
		{"Password=sm://p/s?key=a;User Id=app", left, "Password=<s>;User Id=app", true},
		{"roles sm://p/s=admin", left, "roles <s>=admin", true},
		{`{"a":"sm://p/s"}`, left, `{"a":"<s>"}`, true},
		{"alice:sm://p/s", left, "alice:<s>", true},
		{"sm%3A%2F%2Fp%2Fs", left, "<s url>", true},
		{"db?password=sm%3A%2F%2Fp%2Fs&a=b", left, "db?password=<s url>&a=b", true},

		{"mysql -uroot -psm://p/s", left, "mysql -uroot -p<bad>p/s", true},
		{"db?password=sm://p/s&a=b", left, "db?password=<bad>p/s&a=b", true},
		{"https://sm://p/host:443/a", left, "https://<bad>p/host:443/a", true},
		{"url=sm://p/s/api/v1", left, "url=<bad>p/s/api/v1", true},
		{"x=sm://p/s?bogus=1", left, "x=<bad>p/s?bogus=1", true},
		{"x=sm://$(PROJECT)/s", left, "x=<bad>$(PROJECT)/s", true},
		{"--requirepass sm://db", left, "--requirepass <bad>db", true},
		{"postgres://app:sm://db@host/x", "postgres://app:<bad>@host/x", "postgres://app:<bad>@host/x", false},
		{"postgres://app:sm://${P}/db@host/x", "postgres://app:<bad>@host/x", "postgres://app:<bad>@host/x", false},
		{"postgres://app:sm://$(P)/db@host/x", left, "postgres://app:<bad>$(P)/db@host/x", true},
		{"Bearer+sm%3A%2F%2Fp%2Fs", left, "Bearer+<bad>p%2Fs", true},
		{"mytool check sm://p/s twice", left, left, true},

		{"write sm://PROJECT/SECRET, or sm://<project>/<secret>", left, left, false},
		{"it moved to sm://p/s.", left, left, false},
		{"${sm://p/s} ${A:${sm://s}} optional:sm:// sm://,classpath:a", left, left, false},
		{"wasm://p/s ssm://p/s aws-ssm://p/s --token=aws+sm://p/a/b aws-sm://p/a x.pm://p/a aws%2Bsm%3A%2F%2Fp%2Fs", left, left, false},
		{"A=$(berglas access sm://p/s)", left, left, false},
		{"/bin/berglas --debug \\\n  access 'berglas://b/o' >f", left, left, false},
		{"berglas access sm://p/a; app sm://p/b", left, "berglas access sm://p/a; app <b>", true},
		{"user berglas password sm://p/s", left, "user berglas password <s>", true},
	} {
		own, keyed := show(c.text, Find(c.text)), show(c.text, AllBare.Find(c.text))
		if own != cmp.Or(c.own, c.text) || keyed != cmp.Or(c.keyed, c.text) {
			t.Errorf("%q gives %q as a Pod's own text, and %q as a Secret's", c.text, own, keyed)
		}
		if (Strays(c.text) != nil) != c.isStray || HasInline(c.text) != (c.own != left) || NoBare.Find(c.text) != nil {
			t.Errorf("%q: strays %v, inline %t, and before format 7 %v", c.text, Strays(c.text), HasInline(c.text), NoBare.Find(c.text))
		}
	}
}

func TestBeforeBerglas(t *testing.T) {
	for command, want := range map[string]int{
		"/bin/berglas access sm://p/s": 2, "env A=b berglas --debug grant x": 5, "app access sm://p/s": 3, "berglas exec -- app": 4,
	} {
		if got := BeforeBerglas(strings.Fields(command)); got != want {
			t.Errorf("%s: %d; want %d", command, got, want)
		}
	}
}

// The throughput must not fall as the text grows.
func BenchmarkPaddedMessage(b *testing.B) {
	for _, size := range []int{16 << 10, 256 << 10} {
		text := strings.Repeat("a=sm://p/s ", size/22) + strings.Repeat(" ", size/2)
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				KeyedText("summary", text, false).Find(text)
			}
		})
	}
}

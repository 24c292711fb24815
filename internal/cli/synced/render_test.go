package synced

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/resolve"
)

func TestOneLineKeyIsReadAsAVariable(t *testing.T) {
	const secret, refused = "a$b #'c", "(refused)"
	for _, c := range []struct{ key, text, want string }{
		{"header", "Bearer sm://p/s", "Bearer " + secret},
		{"header", "Authorization: Bearer $(sm://p/s)\n", "Authorization: Bearer " + secret + "\n"},
		{"db.dsn", "u:sm://p/s@tcp(h)/db", "u:" + secret + "@tcp(h)/db"},
		{"auth", "admin:sm://p/s", "admin:" + secret},
		{"url", "pg://u:sm://p/s@h", "pg://u:a%24b%20%23%27c@h"},
		{"JAVA_TOOL_OPTIONS", "-Da=sm://p/s", `-Da="` + secret + `"`},
		{"password", "sm://p/s\n", secret},

		{"a.yaml", "a: sm://p/s", `a: "a\u0024b #'c"`},
		{"app.conf", "a = sm://p/s", refused},
		{"settings", "a = sm://p/s\nb = c\n", refused},
	} {
		source := Read(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "source", Annotations: map[string]string{contract.SyncAnnotation: "target"}},
			Data:       map[string][]byte{c.key: []byte(c.text)},
		})
		if len(source.Problems) > 0 {
			t.Fatal(c.text, source.Problems)
		}
		got := refused
		if target, _ := source.Render(resolve.Secrets{source.Plan.Requests()[0].Secret: {Data: []byte(secret)}}); target != nil {
			got = string(target.Data[c.key])
		}
		if got != c.want {
			t.Errorf("%s: %q\n got %q\nwant %q", c.key, c.text, got, c.want)
		}
	}
}

package conformance

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/register"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// A guard is a policy, in the API server's own plugin. It returns the message for an object, or nothing.
type guard func(runtime.Object) string

func newGuard(t *testing.T) guard {
	return newPolicy(t, register.UnresolvedPolicy, authorizerfactory.NewAlwaysAllowAuthorizer())
}

func newPolicy(t *testing.T, name string, rights authorizer.Authorizer) guard {
	r, err := register.New(register.Options{URL: "https://example.com"})
	harness.Check(t, err)
	p := r.Policies[slices.IndexFunc(r.Policies, func(p register.Policy) bool { return p.Name == name })]
	failsClosed := *p.Spec.FailurePolicy == registrationv1.Fail
	// Every outcome becomes an error, that of an expression which fails or costs too much included.
	p.Spec.FailurePolicy, p.Spec.MatchConstraints.NamespaceSelector = new(registrationv1.Fail), &metav1.LabelSelector{}

	client := fake.NewClientset(&p.ValidatingAdmissionPolicy, &p.Binding, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}})
	factory := informers.NewSharedInformerFactory(client, 0)
	plugin, err := validating.NewPlugin(nil)
	harness.Check(t, err)
	initializer.New(client, dynamicfake.NewSimpleDynamicClient(scheme.Scheme), factory, rights,
		utilfeature.DefaultFeatureGate, nil, t.Context().Done(), testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme)).Initialize(plugin)
	harness.Check(t, plugin.ValidateInitialization())
	factory.Start(t.Context().Done())

	return func(object runtime.Object) string {
		err := plugin.Validate(context.Background(), attributes(t, admission.Create, object),
			admission.NewObjectInterfacesFromScheme(scheme.Scheme))
		if err == nil {
			return ""
		}
		_, message, denied := strings.Cut(err.Error(), "denied request: ")
		isOurs := strings.HasSuffix(message, "]") // our messages end with a code
		isTooCostly := failsClosed && strings.Contains(message, "cost budget")
		if !denied || !isOurs && !isTooCostly {
			t.Fatalf("%.500v", err)
		}
		return message
	}
}

// holders returns the three ways to store values: in a Secret, and in a ConfigMap as text and as bytes.
func holders(values map[string]string) []runtime.Object {
	meta, data := metav1.ObjectMeta{Name: "web"}, map[string][]byte{}
	for key, value := range values {
		data[key] = []byte(value)
	}
	return []runtime.Object{&corev1.Secret{ObjectMeta: meta, Data: data}, &corev1.ConfigMap{ObjectMeta: meta, Data: values},
		&corev1.ConfigMap{ObjectMeta: meta, BinaryData: data}}
}

func TestGuardFindsWhatTheScannerFinds(t *testing.T) {
	guard := newGuard(t)
	subjects := []string{
		"sm://p/s", "SM://9/s", "sM://$(P)/s", "berglas://b/o", "BERGLAS://b/o", "$(sm://p/s)", "$(berglas://b/o)",
		"%24%28sm%3A%2F%2Fp%2Fs%29", "%24(berglas%3a%2f%2fb%2fo)", "%3Asm%3A%2F%2Fp%2Fs",
		"berglas:///b/o", "sm:///p/s", "sm%3A//p/s", "sm:%2F%2Fp%2Fs", "berglas:/%2fb/o",
		" -psm://p/s", "pm://p/c", "PM://p/c", "$(pm://p/c)", "%24%28pm%3A%2F%2Fp%2Fc%29", "npm://a", "rm://a", "qm://a", "Rm://a",
		"${sm://p/s}", "ssm://p/s", "wasm://a", "ssm%3A%2F%2Fa", "sm://,optional:a", "sm:// ", "sm:/p",
		"https://a", "mechanism: a", "glass://a", "sm%3D",
	}
	outcomes := map[bool]int{}
	for seed := range uint64(1200) {
		r := rand.New(rand.NewPCG(seed, 0))
		filler := func(n int) (text string) {
			for range n {
				// Any character, except those that would make a form of their own with what follows.
				if c := string(rune(1 + r.IntN(0xA0))); !strings.ContainsAny(c, "{($%8-pP") {
					text += c
				}
			}
			return text
		}
		subject, before := subjects[r.IntN(len(subjects))], filler(int(seed%7))
		if strings.Contains(subject, "%") {
			before = strings.TrimRight(before, "0123456789abcdefABCDEFmM") // the guard takes these for the end of an escape, or of a scheme
		}
		value := before + subject + filler(r.IntN(4))
		if r.IntN(4) == 0 {
			value += " prism: " + subjects[r.IntN(len(subjects))]
		}

		want := reference.FindInFile(value) != nil
		outcomes[want]++
		for _, object := range holders(map[string]string{"a": filler(4) + "s", "the-key": value, "z": "m://p/s"}) {
			if got := guard(object); (got != "") != want || want && !strings.HasPrefix(got, "key the-key of ") {
				t.Fatalf("seed %d, %q in a %T: the guard says %q; want a message: %t", seed, value, object, got, want)
			}
		}
	}
	if outcomes[true] < 100 || outcomes[false] < 100 {
		t.Errorf("the generator has drifted: %v", outcomes)
	}
}

func pick(r *rand.Rand, texts ...string) string { return texts[r.IntN(len(texts))] }

// lookalike returns a scheme between the bytes that decide whose it is.
func lookalike(r *rand.Rand) string {
	before := pick(r, "", "=", "a", "5", "wa", "aws+", "aws-", "x.", "3-", "aws-s", "${X:-", "${X:-s", "=+", "..", " -p", "\n-a", "x-p",
		"${", "{", "$(", "_", "é", "\x00", "%22", "%3A", "%20", "%25", "%7D", "%7B", "%24%7B", "aws%2B", "aws%2d", "x%2E", "=%2B", "%3Da",
		"%24{", "4{", "%24%28")
	spelling := pick(r, "://", "://", "%3A%2F%2F", "%3a%2f%2f", "%3A//", "%3A/%2F", ":%2F%2F", ":/%2f",
		"%3A%22", "%3A%20", ":%20", ":/%20", ":/", "%3A", "%3A%2C", "%3D")
	return before + pick(r, "sm", "pm", "berglas", "SM", "Pm", "BerGlas") + spelling + pick(r, "p/s", "shop-prod/db", "9/s")
}

func TestGuardTellsOurSchemesFromOthers(t *testing.T) {
	guard := newGuard(t)
	outcomes := map[bool]int{}
	for seed := range uint64(900) {
		r := rand.New(rand.NewPCG(seed, 1))
		value := strings.Repeat(" ", int(seed%3)) + lookalike(r)
		for r.IntN(3) == 0 {
			value += pick(r, " ", "\n", ", ", " and ") + lookalike(r)
		}
		if seed%5 == 0 { // too long for the second look
			value = strings.Repeat("x", 21_000) + " " + value
		}
		want := reference.IsInFile(value)
		outcomes[want]++
		for _, object := range holders(map[string]string{"a": "aws+", "the-key": value}) {
			if got := guard(object); (got != "") != want || want && !strings.HasPrefix(got, "key the-key of ") {
				t.Errorf("seed %d, %q in a %T: the guard says %q; want a message: %t", seed, strings.TrimLeft(value, "x"), object, got, want)
			}
		}
	}
	if outcomes[true] < 200 || outcomes[false] < 200 {
		t.Errorf("the generator has drifted: %v", outcomes)
	}
}

// A variable's name may be longer than the window that the scan cuts out before a scheme.
func TestGuardFindsAShellsDefault(t *testing.T) {
	const name = "DB_PASSWORD"
	guard := newGuard(t)
	for length := 1; length <= len(name); length++ {
		for _, before := range []string{"a=", "ab=", "abc="} { // base64's three alignments
			for _, after := range []string{"-sm://p/s}", "+berglas://b/o}"} {
				value := before + "${" + name[:length] + after
				for _, object := range holders(map[string]string{"a": value}) {
					if guard(object) == "" || !reference.IsInFile(value) {
						t.Errorf("%q in a %T is not found", value, object)
					}
				}
			}
		}
	}
	for _, object := range holders(map[string]string{"a": "SECRETS+sm://prod/db"}) {
		if got := guard(object); got != "" {
			t.Errorf("another tool's long scheme in a %T: %s", object, got)
		}
	}
}

func TestGuardTellsTalkFromValues(t *testing.T) {
	talk := []string{
		"# see R", "  #password = R", "; R", "// was $(R)", "-- R", "port: 80 # not R", "berglas access R", "A=$(berglas access 'R')",
		"/bin/berglas --debug grant --member bob R", "description: Check that R matches the database", `echo "see R for it"`, "This is R.",
		"aws+R", "port: 80",
	}
	values := []string{
		"R", "password: R", "password: sm://db", "requirepass R", "requirepass sm://PROJECT/SECRET", "#define PASSWORD R", "mysql -pR",
		"A=${X:-R}", "a: R # see R", `a: "x # $(R)"`, "//registry/:_authToken=R", "--password=R", "a;R", "<a>b # R</a>", "Bearer R",
		"user admin insecure-password R", "machine h login u password R", "redis-cli -a R ping", "berglas access R; app R",
		"user berglas password R", "see R and a=R", "the $(R) is", "url=sm%3A%2F%2Fp%2Fs",
	}
	guard, outcomes := newGuard(t), map[bool]int{}
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 2))
		lines := []string{pick(r, talk...), pick(r, talk...), pick(r, talk...)}
		if seed%2 == 0 {
			lines[r.IntN(len(lines))] = values[int(seed/2)%len(values)]
		}
		value := strings.Repeat("\n", r.IntN(3)) + strings.Join(lines, pick(r, "\n", "\r\n")) + pick(r, "", "\n")
		value = strings.NewReplacer("PROJECT/SECRET", "PROJECT/SECRET", "PASSWORD", "PASSWORD",
			"R", pick(r, "sm://shop-prod/db", "pm://p/c#3", "berglas://b/o")).Replace(value)
		want := reference.FindInFile(value) != nil
		outcomes[want]++
		for _, object := range holders(map[string]string{"a": "# no line feed", "the-key": value, "z": "#"}) {
			if got := guard(object); (got != "") != want {
				t.Errorf("seed %d, %q in a %T: the guard says %q; want a message: %t", seed, value, object, got, want)
			}
		}
	}
	if outcomes[true] < 100 || outcomes[false] < 100 {
		t.Errorf("the generator has drifted: %v", outcomes)
	}

	const placeholder = "Write sm://PROJECT/SECRET here"
	for _, object := range holders(map[string]string{"a": placeholder}) {
		if got := guard(object); got != "" || reference.AllBare.Find(placeholder) != nil {
			t.Errorf("a placeholder in a %T: %q", object, got)
		}
	}
}

func TestGuardIgnoresArgosConfigMap(t *testing.T) {
	const text = `{"args": ["see sm://p/s", "$(sm://p/s)"]}`
	guard, values := newGuard(t), map[string]string{}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "build"}, Data: values}
	for _, key := range contract.EngineVariables {
		values[key] = text
		if got := guard(configMap); got != "" {
			t.Errorf("with %s: %s", key, got)
		}
	}
	if values["own"] = text; guard(configMap) == "" {
		t.Error("an engine's key hides another")
	}
}

func TestGuardStaysWithinItsCost(t *testing.T) {
	const most = corev1.MaxSecretSize - 20
	fill := func(text string, size int) string { return strings.Repeat(text, size/len(text)) }
	manyKeys := func(value string) map[string]string {
		values := map[string]string{}
		for i := range 10000 {
			values[fmt.Sprint("key", i)] = value
		}
		return values
	}
	last := manyKeys(fill("x", most/10000))
	last["last"] = " sm://p/s"
	guard := newGuard(t)
	for _, c := range []struct {
		values map[string]string
		want   string
	}{
		{map[string]string{"a": fill("https://example.com/ ", most) + "sm://p/s"}, "key a of "},
		{map[string]string{"a": fill("wasm://a fiberglas://a  ", most)}, ""},
		{map[string]string{"a": fill(" sm://p/s berglas://b/o", most)}, "key a of "},
		{map[string]string{"a": fill("x", most) + " berglas://b/o"}, "key"},
		{last, "a key of "},
		{map[string]string{"a": fill("aws+sm:///prod/db ?q=apm%3A%22 ab", most)}, ""},
		{map[string]string{"a": fill("# see sm://p/s\n", 14_900)}, ""},
		{map[string]string{"a": fill("# see sm://p/s\n", 14_900) + "sm://p/s"}, "key a of "},
		{map[string]string{"a": fill("# see sm://p/s\n", most) + "sm://p/s"}, "key a of "},
		{map[string]string{"a": fill("#sm://p\n", 14_900)}, ""},
	} {
		for _, object := range holders(c.values) {
			if got := guard(object); !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("%T with %d keys: %.200q; want %q", object, len(c.values), got, c.want)
			}
		}
	}

	// In text, only the lines with a scheme count towards the limit of the second look.
	large := &corev1.ConfigMap{Data: map[string]string{"a": fill("key: value\n", most-20_000) + fill("#sm://p\n", 19_900)}}
	if got := guard(large); got != "" {
		t.Errorf("comments in a large ConfigMap: %q", got)
	}
}

//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/keyferry/keyferry/internal/testing/fakegoogle"
	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// password would change if it were expanded, unquoted or parsed on its way.
const password = `p@ss "w0rd" $(HOME) $$ sm://shop-prod/user`

// outsidersSecret is readable, and only outsiders' text names it.
const outsidersSecret = "shop-prod/signing-key"

// values holds what each reference in the test files must resolve to.
var values = map[string]string{
	"sm://shop-prod/db":   password,
	"sm://shop-prod/user": "alice",
	"sm://shop-prod/ref":  "sm://shop-prod/user",

	"sm://shop-prod/user?optional=true":                         "alice",
	"pm://shop-prod/settings?key=level":                         "debug",
	"sm://shop-prod/config?key=/db/port":                        "5432",
	"berglas://vault/api/key?trim=true":                         "from berglas",
	"sm://projects/shop-prod/locations/europe-west1/secrets/db": "regional",
}

// written gives what an author without Keyferry would write in place of each reference inside longer text.
var written = strings.NewReplacer(
	":$(sm://shop-prod/db)@", ":p%40ss%20%22w0rd%22%20%24%28HOME%29%20%24%24%20sm%3A%2F%2Fshop-prod%2Fuser@",
	"%24%28sm%3A%2F%2Fshop-prod%2Ftoken%29", "t%40k%2Fen",
	"$(sm://shop-prod/user)", "alice",
	"sm://shop-prod/token", "t@k/en",
)

func storeSecrets() {
	google.Set(outsidersSecret, "leaked")
	google.Set("shop-prod/token", "t@k/en")
	google.Set("shop-prod/db", password)
	google.Set("shop-prod/ref", "sm://shop-prod/user")
	google.Set("shop-prod/user", "alice")
	google.Set("shop-prod/config", `{"db": {"port": 5432}, "MODE": "field", "LEVEL": "field"}`)
	google.Set("projects/shop-prod/locations/europe-west1/secrets/db", "regional")
	google.PutParameter("shop-prod/settings", fakegoogle.ParameterVersion{ID: "v1", Rendered: `{"level": "debug"}`})
	google.PutObject("vault/api/key", fakegoogle.BerglasObject("api/key", "from berglas\n"))
}

// twin returns manifests that get the same values without Keyferry: a reference in an env value
// becomes a secretKeyRef, and one in a Secret or a ConfigMap becomes the value itself.
func twin(manifests string) string {
	references := slices.Sorted(maps.Keys(values))
	data := map[string]string{}
	for i, ref := range references {
		data[strconv.Itoa(i)] = values[ref]
	}
	secret := podtest.JSON(podtest.Object{"apiVersion": "v1", "kind": "Secret", "metadata": podtest.Object{"name": "twin"}, "stringData": data})

	pattern := regexp.MustCompile(`(value: )?"?((?:[sp]m|berglas)://[^\s",}]+)"?`)
	return string(secret) + "\n---\n" + pattern.ReplaceAllStringFunc(written.Replace(manifests), func(match string) string {
		parts := pattern.FindStringSubmatch(match)
		if parts[2] == "sm://shop-prod/text)" || strings.Contains(match, outsidersSecret) {
			return match
		}
		if parts[1] == "" {
			return strconv.Quote(values[parts[2]])
		}
		return fmt.Sprintf(`valueFrom: {secretKeyRef: {name: twin, key: "%d", optional: %t}}`,
			slices.Index(references, parts[2]), strings.Contains(match, "optional=true"))
	})
}

// applyInTurn lets a quota take effect before the Pod that it must hold to account.
func (ns namespace) applyInTurn(manifests string) {
	ns.Helper()
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		ns.apply(document)
		if strings.Contains(document, "kind: ResourceQuota") {
			ns.kubectl("wait", "resourcequota", "--all", "--for=jsonpath={.status.used}")
		}
	}
}

// directives returns what follows "# NAME: " on a test file's lines.
func directives(manifests, name string) (found []string) {
	for line := range strings.Lines(manifests) {
		if rest, ok := strings.CutPrefix(line, "# "+name+": "); ok {
			found = append(found, strings.TrimSpace(rest))
		}
	}
	return found
}

// TestTwins runs each file of testdata/twins with references and with secretKeyRef, and wants the same outcome.
//
// "# want: TEXT" is text that the outcome must have, where PASSWORD stands for the password.
// "# label: KEY=VALUE" labels the namespace. "# via: function" sends the Pod through the function as well.
// "# preparer: NAME" says that an init container prepares single files for that container, and for others of its user.
// "# copies: N" says how many mounts are copied, where no reference would show that.
// "# newest: WHY" keeps the case from the old cluster.
func TestTwins(t *testing.T) {
	t.Parallel()
	eachCase(t, "twins", func(t *testing.T, manifests string) {
		if len(directives(manifests, "newest")) > 0 {
			onNewestOnly(t)
		}
		compareTwins(t, manifests, everyDelivery(viaServer, viaInstaller))
	})
}

// eachCase runs the files of a directory in testdata side by side.
func eachCase(t *testing.T, dir string, run func(t *testing.T, manifests string)) {
	paths, _ := filepath.Glob("testdata/" + dir + "/*.yaml")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".yaml"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			harness.Check(t, err)
			run(t, string(text))
		})
	}
}

func compareTwins(t *testing.T, manifests string, routes []route) {
	labels := map[string]string{}
	for _, label := range directives(manifests, "label") {
		key, value, _ := strings.Cut(label, "=")
		labels[key] = value
	}

	oracle := newNamespace(t, viaNothing, labels)
	oracle.applyInTurn(twin(manifests))
	var wrapped []namespace
	for _, via := range directives(manifests, "via") {
		routes = append(routes, route(via))
	}
	for _, via := range routes {
		ns := newNamespace(t, via, labels)
		ns.applyInTurn(manifests)
		wrapped = append(wrapped, ns)
	}

	want, phrases := oracle.outcome(), directives(manifests, "want")
	if len(phrases) == 0 {
		t.Error("with no want line, two empty outcomes would pass")
	}
	for _, phrase := range append(phrases, "Succeeded") {
		harness.Contains(t, want, strings.ReplaceAll(phrase, "PASSWORD", password))
	}
	for _, ns := range wrapped {
		if diff := cmp.Diff(want, ns.outcome()); diff != "" {
			t.Errorf("%s (-secretKeyRef +reference):\n%s", ns.name, diff)
		}
		ns.wantInitContainers(len(directives(manifests, "preparer")))
		for _, count := range directives(manifests, "copies") {
			n, _ := strconv.Atoi(count)
			ns.wantCopies(n)
		}
	}
	if strings.Contains(manifests, outsidersSecret) {
		wantNoOutsidersRead(t)
	}
}

func (ns namespace) wantCopies(want int) {
	ns.Helper()
	if got := strings.Count(ns.kubectl("get", "pod", "app", "--output=jsonpath={.spec}"), "--copy="); got != want {
		ns.Errorf("%s: %d mounts are copied; want %d", ns.name, got, want)
	}
}

// wantInitContainers checks that the Pod has its preparers, and an installer only where an image volume will not do.
func (ns namespace) wantInitContainers(preparers int) {
	ns.Helper()
	askedForInstaller := strings.Contains(ns.name, string(viaInstaller))
	readsEntrypoint := strings.Contains(ns.kubectl("get", "pod", "app", "--output=json"), "--lookup=")
	want := preparers
	if !kube.MountsImages() || askedForInstaller || readsEntrypoint {
		want++
	}
	inits := ns.kubectl("get", "pod", "app", "--output=jsonpath={.spec.initContainers[*].name}")
	if strings.Count(inits, "keyferry-") != want {
		ns.Errorf("%s: want %d init containers of ours; got %s", ns.name, want, inits)
	}
}

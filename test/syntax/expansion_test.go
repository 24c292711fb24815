//go:build e2e

package syntax

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	drone "github.com/drone/envsubst"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.yaml.in/yaml/v2"
)

// expandable are secrets that one expansion or another would change.
func expandable(n int) []string {
	return append(secrets(n), "pa$$word", "$$$", "a$", "${env:HOST}", "$HOST", "a${b:c}d", "a#{6*7}b", `a\\b`, `a\/b`, `\$`, `a\b"c`,
		"two words", "12345678", "k3-Zq_9.x", "p@ss/wd=")
}

func hasNoPlaceholder(secret string) bool { return !strings.Contains(secret, "${") }
func hasNoSpringSyntax(secret string) bool {
	return hasNoPlaceholder(secret) && !strings.Contains(secret, "#{")
}

// behind makes a reader of one that gets each text from another.
func behind(first, second reader) reader {
	return func(t *testing.T, texts []string) []string { return second(t, first(t, texts)) }
}

// In these, the author's ${HOST} is db.
var (
	envsubst = program("sh", "-c", `for f; do HOST=db envsubst <"$f"; printf '\0'; done`, "sh")
	// loki is the library that Loki, Mimir and Tempo expand their config with.
	loki = each(func(text string) (string, error) {
		return drone.Eval(text, func(name string) string { return map[string]string{"HOST": "db"}[name] })
	})
)

func TestExpansionBeforeParsing(t *testing.T) {
	t.Parallel()
	places := []place{
		{template: "v: @R@"}, {template: "v: '@R@'"},
		{template: "v: ${HOST}:@R@", want: "db:@R@"}, {template: "v: |-\n  ${HOST} \\d\n  @R@\n", want: "db \\d\n@R@"},
	}
	for _, expand := range []reader{envsubst, loki} {
		readsAllBack(t, "config.yaml", expandable(60), behind(expand, readGoYAML(1)), places...)
		readsAllBack(t, "config", expandable(60), behind(expand, readGoYAML(1)), place{template: "---\nv: @R@"})
		readsAllBack(t, "config.yaml", expandable(60), behind(expand, readGoYAML(2)), place{template: "v: |\n  {\"v\": \"@R@\"}\n"})
		readsAllBack(t, "config.json", expandable(60), behind(expand, readGoYAML(1)), place{template: `{"v": "${HOST}@R@"}`, want: "db@R@"})
	}
	readsAllBack(t, "a.properties", expandable(60), behind(envsubst, inHex(program("java", "testdata/ReadProperties.java", "reader"))),
		place{template: "v=${HOST}:@R@", want: "db:@R@", holds: hasNoSpringSyntax})
	readsAllBack(t, "a.xml", expandable(0), behind(envsubst, inPython(`import xml.etree.ElementTree as x; v = x.parse(path).getroot().text`)),
		place{template: "<a>${HOST}:@R@<![CDATA[@R@]]></a>", want: "db:@R@@R@", holds: hasNoPlaceholder})
}

func TestCollector(t *testing.T) {
	t.Setenv("KEYFERRY_TEST_HOST", "db")
	read := each(func(text string) (string, error) {
		resolver, err := confmap.NewResolver(confmap.ResolverSettings{
			URIs: []string{"yaml:" + text}, DefaultScheme: "env",
			ProviderFactories: []confmap.ProviderFactory{yamlprovider.NewFactory(), envprovider.NewFactory()},
		})
		if err != nil {
			return "", err
		}
		conf, err := resolver.Resolve(t.Context())
		if err != nil {
			return "", err
		}
		return fmt.Sprint(conf.Get("exporters::otlp::password")), nil
	})
	const head = "service: {}\nexporters:\n  otlp:\n    password: "
	for _, name := range []string{"relay.yaml", "relay", "$CONFIG"} {
		readsAllBack(t, name, expandable(300), read,
			place{template: head + "@R@"}, place{template: head + "${env:KEYFERRY_TEST_HOST}:@R@", want: "db:@R@"})
	}
}

// Dex is not run. It calls os.ExpandEnv on each decoded string of a connector.
func TestDex(t *testing.T) {
	t.Parallel()
	read := each(func(text string) (string, error) {
		var config struct {
			Connectors []struct{ Config map[string]string }
		}
		if err := yaml.Unmarshal([]byte(text), &config); err != nil {
			return "", err
		}
		return os.Expand(config.Connectors[0].Config["bindPW"], func(string) string { return "" }), nil
	})
	readsAllBack(t, "config.yaml", expandable(500), read, place{
		template: "issuer: a\nstorage: {}\nconnectors:\n- config:\n    bindPW: @R@\n",
		holds:    func(secret string) bool { return !strings.Contains(secret, "$") },
	})
}

func TestSpring(t *testing.T) {
	t.Parallel()
	var jars []string
	for _, name := range strings.Fields("spring3-core spring3-beans spring3-context spring3-expression commons-logging snakeyaml") {
		jars = append(jars, "/usr/share/java/"+name+".jar")
	}
	spring := func(format string) reader {
		return inHex(program("java", "-cp", strings.Join(jars, ":"), "testdata/Spring.java", format))
	}
	readsAllBack(t, "application.yml", expandable(100), spring("yaml"),
		place{template: "v: @R@", holds: hasNoSpringSyntax},
		place{template: "host: db\nv: ${host}:@R@", want: "db:@R@", holds: hasNoSpringSyntax})
	readsAllBack(t, "application.properties", expandable(100), spring("properties"),
		place{template: "v=@R@", holds: hasNoSpringSyntax}, place{template: "v=${unset:@R@}", holds: isWord})

	// The reader does expand, so the rows above show something.
	if got := spring("properties")(t, []string{"v=a#{6*7}${b:c}"}); got[0] != "a42c" {
		t.Errorf("Spring reads %q", got)
	}
}

func TestJAAS(t *testing.T) {
	t.Parallel()
	const entry = `a.PlainLoginModule required username="a\\" `
	// Unlike Kafka's parser, the JDK's expands ${…} unless it is told not to.
	read := inHex(program("java", "testdata/JAAS.java"))
	readsAllBack(t, "", expandable(150), read, place{template: entry + `password="@R@";`}, place{template: entry + "password=@R@;"})
	readsAllBack(t, "a.yaml", expandable(150), behind(readGoYAML(1), read), place{template: "v: " + entry + `password="@R@";`})
}

func TestJVMOptions(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"} {
		read := func(t *testing.T, texts []string) []string {
			var options []string
			for i, text := range texts {
				options = append(options, strings.Replace(text, "-Dv=", fmt.Sprintf("-Dv%d=", i), 1))
			}
			cmd := exec.CommandContext(t.Context(), "java", filepath.Join("testdata", "SystemProperties.java"))
			cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", name+"="+strings.Join(options, " "))
			out, err := cmd.Output()
			if err != nil {
				t.Fatal(name, err)
			}
			return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
		}
		readsAllBack(t, "$"+name, expandable(100), inHex(read),
			place{template: "-Dv=@R@"}, place{template: `-Dv="a @R@"`, want: "a @R@"}, place{template: "'-Dv=@R@'"})
	}
}

package syntax

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// hiding respells a secret (true) or the author's text in a double-quoted string, for programs that expand variables before they parse
// their config, as Loki, Vector and envsubst do. Loki's expansion also halves \\, which an author has allowed for only in a pair.
var hiding = map[bool]*strings.Replacer{
	true:  strings.NewReplacer("$", `\u0024`, `\\`, `\u005c`, "#{", `\u0023{`),
	false: strings.NewReplacer(`\\\\`, `\\\\`, `\\`, `\u005c`),
}

var jsonHidden = then(jsonEscape, func(escaped string) (string, error) { return hiding[true].Replace(escaped), nil })

// An App is a program that expands the values of its config, most of them once they have parsed it.
type App struct {
	files    []string   // patterns for the end of a file's path, or for a variable's name, in lower case
	keys     [][]string // a YAML text of any name is the app's if it has all the keys of one list at its top level
	sections []string   // if it is set, the only top-level keys under which the app expands
	escape   Escape     // it gets the secret as the app's parser will deliver it
	escaped  string     // see [Place.Escaped]
}

var apps = []*App{
	{ // Spring
		files:  []string{"application*.y*ml", "bootstrap*.y*ml", "application*.properties", "bootstrap*.properties", "spring_*_json"},
		keys:   [][]string{{"spring"}},
		escape: only(isUnexpanded, Refusal{"the secret has ${ or #{, which Spring would expand or run, and has no escape for", fixFile}),
	},
	{ // Log4j, Logback, Hadoop, Tomcat, Maven and WildFly
		files:  []string{"log4j*", "logback*.xml", "*-site.xml", "server.xml", "context.xml", "settings.xml", "standalone*.xml"},
		escape: only(hasNoPlaceholder, Refusal{"the secret has ${, which this file's reader would expand, and has no escape for", fixFile}),
	},
	{ // Grafana, which expands nothing in a dashboard
		files: []string{
			"provisioning/datasources/*.y*ml", "provisioning/plugins/*.y*ml",
			"provisioning/notifiers/*.y*ml", "provisioning/alerting/*.y*ml",
		},
		escape: replacing("$", "$$"),
	},
	{ // the OpenTelemetry Collector
		files:  []string{"otelcol*.y*ml", "otelcol*/*.y*ml"},
		keys:   [][]string{{"exporters", "service"}, {"exporters", "receivers"}},
		escape: replacing("$", "$$"), escaped: "$",
	},
	{ // Dex, which leaves its clients' secrets and its users' hashes alone
		keys: [][]string{{"issuer", "storage"}}, sections: []string{"connectors", "storage"},
		escape: only(hasNoVariable, Refusal{"the secret has a $ that Dex would expand", "put it in a variable, and write ${NAME} here"}),
	},
	{
		files:  []string{"airflow.cfg"},
		escape: only(isAirflowLiteral, Refusal{"the secret has $NAME, ${ or a leading ~ or ~user, which Airflow would expand", fixFile}),
	},
	{keys: [][]string{{"schema_config"}, {"sinks"}}, escape: exact, escaped: `$ and \`}, // Loki and Vector
	{files: []string{"*.properties", "*.xml"}, escape: exact},                           // others, which may have placeholders
}

func hasNoPlaceholder(secret string) bool { return !strings.Contains(secret, "${") }
func isUnexpanded(secret string) bool     { return !containsAny(secret, "${", "#{") }
func isAirflowLiteral(secret string) bool {
	return !hasName(secret, letters+"_{") && !startsWithHome(secret)
}

// hasNoVariable reports whether Go's os.Expand leaves a secret alone, whatever follows it.
func hasNoVariable(secret string) bool {
	return !hasName(secret+"_", alphanumeric+"_{*#@!?-") && !strings.Contains(secret, "$$")
}

// hasName reports whether one of starts follows a $.
func hasName(secret, starts string) bool {
	return slices.ContainsFunc(strings.Split(secret, "$")[1:], func(rest string) bool { return skip(rest, 0, starts) > 0 })
}

// AppOf returns the app that expands the values under a section of a text with these top-level keys and names, or nil.
func AppOf(section string, keys map[string]bool, names []string) *App {
	isName := func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			start := len(name)
			for range 1 + strings.Count(pattern, "/") {
				start = strings.LastIndexByte(name[:max(0, start)], '/')
			}
			found, _ := path.Match(pattern, strings.ToLower(name[start+1:]))
			return found
		})
	}
	isMissing := func(key string) bool { return !keys[key] }
	hasAll := func(wanted []string) bool { return !slices.ContainsFunc(wanted, isMissing) }
	for _, app := range apps {
		expands := app.sections == nil || slices.Contains(app.sections, section)
		if expands && (slices.ContainsFunc(app.keys, hasAll) || slices.ContainsFunc(app.files, isName)) {
			return app
		}
	}
	return nil
}

// tellsApp reports whether a top-level key helps to recognise an app. The parser keeps no other key in memory.
func tellsApp(key string) bool {
	hasKey := func(keys []string) bool { return slices.Contains(keys, key) }
	return slices.ContainsFunc(apps, func(app *App) bool { return slices.ContainsFunc(app.keys, hasKey) })
}

var errInPlaceholder = Refusal{"the secret has a brace or a quote, and the reference is inside ${…} or #{…}", "move it out of the braces"}

// Protect returns the place with what the app's expansion needs. before is the text up to the place, which may open a placeholder.
func (a *App) Protect(p Place, before string) Place {
	const reach = 256 // keeps the work linear
	before = before[max(0, len(before)-reach):]
	switch open := before[strings.LastIndexAny(before, "}\n")+1:]; {
	case strings.Contains(open, "#{"):
		p.Write = then(p.Write, without(`{}'"`, errInPlaceholder))
	case strings.Contains(open, "${"):
		p.Write = then(p.Write, without("{}", errInPlaceholder))
	}
	p.Write = then(p.Write, a.escape)
	p.Escaped = cmp.Or(p.Escaped, a.escaped)
	return p
}

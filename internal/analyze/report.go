package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/google"
)

// A Report is the outcome of Check. Its JSON is the output of -o json.
type Report struct {
	Findings []Finding `json:"findings"`
	Grants   []Grant   `json:"grants"`
	// Unseen lists the Secrets and ConfigMaps that variables come from and the manifests lack.
	Unseen []string `json:"unseen"`
	// Costs has an estimate for each workload with keyferry/refresh.
	Costs []Cost `json:"costs,omitzero"`
}

// A Finding is about one use of a reference, or one thing that the webhook would say of a Pod.
type Finding struct {
	Status    diag.Severity `json:"status"`
	Code      diag.Code     `json:"code,omitzero"`
	Namespace string        `json:"namespace,omitzero"`
	Object    string        `json:"object"`
	Container string        `json:"container,omitzero"`
	Variable  string        `json:"variable,omitzero"`
	Part      string        `json:"part,omitzero"` // an argument, a probe or a hook
	File      string        `json:"file,omitzero"` // as the container sees it
	Line      int           `json:"line,omitzero"`
	Volume    string        `json:"volume,omitzero"`
	Source    string        `json:"source,omitzero"`    // where it is written, if not in env
	Reference string        `json:"reference,omitzero"` // without its options
	// Syncs is set if Object is a source of keyferry sync, and names the Secret that it asks for.
	Syncs string `json:"syncs,omitzero"`
	// Live is set for what Google says of Reference. Object is then the identity that reads it.
	Live    bool   `json:"live,omitzero"`
	Problem string `json:"problem,omitzero"`
	Fix     string `json:"fix,omitzero"`
}

// with returns the finding with d as its verdict.
func (f Finding) with(d diag.Diagnostic) Finding {
	f.Status, f.Code, f.Problem, f.Fix = d.Severity, d.Code, d.Cause, d.Fix
	return f
}

// A Grant is the IAM access that one identity needs.
type Grant struct {
	Namespace      string `json:"namespace,omitzero"`
	ServiceAccount string `json:"serviceAccount"`
	// CredentialsOf names a container that has its own GOOGLE_APPLICATION_CREDENTIALS. ServiceAccount is then empty.
	CredentialsOf string       `json:"credentialsOf,omitzero"`
	Commands      []string     `json:"commands"`
	Bindings      []diag.Grant `json:"bindings"` // one for each command
	// Note is a step that must go with the commands.
	Note string `json:"note,omitzero"`
}

// Failed reports whether any finding is a fault.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Status == diag.Error })
}

// String returns the report for people. Each verdict's cause and fix are given once, under all the lines that share it.
func (r *Report) String() string {
	var b strings.Builder
	for _, same := range groupBy(r.Findings, Finding.verdict) {
		verdict, lines := same[0].verdict(), groupBy(same, Finding.heading)
		for i, line := range lines {
			entry := diag.Diagnostic{Severity: verdict.Severity}
			if i == len(lines)-1 {
				entry = verdict
			}
			b.WriteString(entry.Entry(diag.Printable(line[0].heading() + places(line))))
		}
	}
	if len(r.Findings) == 0 {
		b.WriteString("No references found.\n")
	}
	if len(r.Unseen) > 0 {
		fmt.Fprintf(&b, "\nNot in these manifests, so not looked into: %s\n", diag.Printable(strings.Join(r.Unseen, ", ")))
	}
	if len(r.Costs) > 0 {
		b.WriteString("\nRefreshing costs (only Secret Manager's calls are priced):\n")
	}
	for _, cost := range r.Costs {
		fmt.Fprintf(&b, "  %s\n", diag.Printable(cost.String()))
	}
	for _, g := range r.Grants {
		who := "ServiceAccount " + qualify(g.Namespace, g.ServiceAccount)
		if g.CredentialsOf != "" {
			who = qualify(g.Namespace, g.CredentialsOf) + " has its own " + google.CredentialsVariable +
				". That identity, and not the ServiceAccount,"
		}
		fmt.Fprintf(&b, "\n%s needs:\n", diag.Printable(who))
		for _, command := range g.Commands {
			fmt.Fprintf(&b, "  %s\n", diag.Printable(command))
		}
		b.WriteString(around("  # ", g.Note, "\n"))
	}
	return b.String()
}

func (f Finding) verdict() diag.Diagnostic {
	return diag.Diagnostic{Code: f.Code, Severity: f.Status, Cause: f.Problem, Fix: f.Fix}
}

// heading is what the findings on one line share: Deployment/web: sm://shop/db from Secret/web, key password.
func (f Finding) heading() string {
	heading := qualify(f.Namespace, f.Object)
	if what := strings.TrimSpace(f.Reference + around(" from ", f.Source)); what != "" {
		heading += ": " + what
	}
	return heading + around(", for Secret/", f.Syncs)
}

// places lists where one line's findings are: " in web (DB, /etc/app.ini:3), metrics (DB)".
func places(findings []Finding) string {
	var containers []string
	for _, same := range groupBy(findings, func(f Finding) string { return f.Container }) {
		var within []string
		for _, f := range same {
			place := cmp.Or(f.Variable, f.Part, f.File)
			if f.Line > 0 {
				place = cmp.Or(around("", place, ":"), "line ") + fmt.Sprint(f.Line)
			}
			within = append(within, place)
		}
		text := strings.Join(slices.Compact(within), ", ")
		if name := same[0].Container; name != "" {
			text = name + around(" (", text, ")")
		}
		containers = append(containers, text)
	}
	return around(", in ", strings.Join(containers, ", "))
}

// around returns text with what goes before and after it, or nothing if text is empty.
func around(before, text string, after ...string) string {
	if text == "" {
		return ""
	}
	return before + text + strings.Join(after, "")
}

// groupBy groups findings by a key, in the order of each group's first.
func groupBy[K comparable](findings []Finding, key func(Finding) K) (groups [][]Finding) {
	index := map[K]int{}
	for _, f := range findings {
		i, seen := index[key(f)]
		if !seen {
			i = len(groups)
			index[key(f)] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	return groups
}

func qualify(namespace, name string) string { return strings.TrimPrefix(namespace+"/"+name, "/") }

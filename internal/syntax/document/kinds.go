package document

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/syntax"
)

// What kind of file a text is decides where a reference counts in it.

var (
	hashComments  = &reference.Comments{Trailing: []string{"#"}}
	slashComments = &reference.Comments{Trailing: []string{"//"}, Block: true}
	mixedComments = &reference.Comments{Trailing: []string{"//", "#"}, Block: true}

	commentsByExtension = map[string]*reference.Comments{
		".sh": hashComments, ".py": hashComments, ".rb": hashComments, ".toml": hashComments, ".env": hashComments,
		".js": slashComments, ".json": mixedComments, ".jsonc": slashComments,
		".php": mixedComments, ".hcl": mixedComments, ".tf": mixedComments,
		".ini":        {Line: []string{"#", ";"}, Trailing: []string{"# ", "; "}},
		".cnf":        {Line: []string{";"}, Trailing: []string{"#"}},
		".properties": {Line: []string{"#", "!"}},
		".sql":        {Trailing: []string{"--", "# "}, Block: true},
		".lua":        {Trailing: []string{"--"}},
	}
)

// messageKeys name the strings that alerts and dashboards show to people.
var messageKeys = []string{"description", "summary", "message", "title", "help", "comment", "_comment"}

// textOf returns the kind of a file's text. The first of its names that has an extension tells.
func textOf(names ...string) (text reference.Text, isNamed bool) {
	for _, name := range names {
		switch extension := strings.ToLower(path.Ext(name)); extension {
		case "":
		case ".txt", ".html", ".htm":
			return reference.Text{Kind: reference.Prose}, true
		default:
			return reference.Text{Comments: commentsByExtension[extension]}, true
		}
	}
	return text, false
}

// textOfString is textOf for a string of a JSON or YAML file, which is a file in turn if its key is a file's name.
func textOfString(key, value string, format *syntax.Format) reference.Text {
	own := reference.StringText(value)
	if slices.Contains(messageKeys, strings.ToLower(key)) && format == syntax.Value {
		own.Kind, own.IsMessage = reference.Prose, true
	}
	if named, isNamed := textOf(key); own.Kind == reference.Lines && (isNamed || format != syntax.Value) {
		return named
	}
	return own
}

// IsDocumentation reports whether a file is read by people alone.
func IsDocumentation(file string) bool {
	name := strings.ToLower(path.Base(file))
	extension := path.Ext(name)
	return slices.Contains([]string{".md", ".markdown", ".rst", ".adoc"}, extension) || strings.TrimSuffix(name, ".txt") == "readme"
}

// The references in a manifest of these kinds are for the Pods that it will make.
var podKinds = []string{
	"Pod", "PodTemplate", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob",
}

// MakesPods reports whether a file is the manifest of a Pod or a workload, or a List with one. A secret in it would show in their specs.
// It reads YAML by its lines, because such a file is often a template that does not parse.
func MakesPods(content string, names ...string) bool {
	content = strings.TrimPrefix(content, byteOrderMark)
	if strings.HasPrefix(content, "#!") || slices.ContainsFunc(names, func(name string) bool { return path.Ext(name) == ".sh" }) {
		return false // a script may have one in a here-document, and references of its own
	}
	type kinded struct{ Kind string }
	var object struct {
		APIVersion, Kind string
		Items            []kinded
	}
	if strings.HasPrefix(strings.TrimSpace(content), "{") && json.Unmarshal([]byte(content), &object) == nil {
		isPodKind := func(item kinded) bool { return slices.Contains(podKinds, item.Kind) }
		listsPods := object.Kind == "List" && slices.ContainsFunc(object.Items, isPodKind)
		return object.APIVersion != "" && (slices.Contains(podKinds, object.Kind) || listsPods)
	}
	var hasVersion, hasKind, isList, hasItem bool
	for line := range strings.Lines(content) {
		hasVersion = hasVersion || strings.HasPrefix(line, "apiVersion:")
		value, isKind := strings.CutPrefix(strings.TrimLeft(line, " -"), "kind:")
		kind, _, _ := strings.Cut(value, "#")
		kind = strings.Trim(kind, " \t\r\n\"'")
		if isTop := strings.HasPrefix(line, "kind:"); isKind {
			hasItem = hasItem || slices.Contains(podKinds, kind)
			hasKind, isList = hasKind || isTop && slices.Contains(podKinds, kind), isList || isTop && kind == "List"
		}
	}
	return hasVersion && (hasKind || isList && hasItem)
}

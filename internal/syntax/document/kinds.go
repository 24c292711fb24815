package document

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// IsDocumentation reports whether a file is read by people alone.
func IsDocumentation(file string) bool {
	name := strings.ToLower(path.Base(file))
	return slices.Contains([]string{".md", ".markdown", ".rst", ".adoc"}, path.Ext(name)) || strings.TrimSuffix(name, ".txt") == "readme"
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

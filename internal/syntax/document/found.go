package document

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
)

// ParseFound is Parse for a file that no author has said to hold references, so it leaves alone what only talks of them:
// documentation, comments, prose, and manifests. It returns nil unless the app would read some reference as a value.
func ParseFound(content string, names ...string) *Document {
	if !MayHaveReference(content) || slices.ContainsFunc(names, isDocumentation) || isManifest(content, names, manifestKinds) {
		return nil
	}
	if d := (layer{found: true}).parse(content, names); d != nil && d.Uses != nil {
		return d
	}
	return nil
}

func isDocumentation(file string) bool {
	name := strings.ToLower(path.Base(file))
	extension := path.Ext(name)
	return slices.Contains([]string{".md", ".markdown", ".rst", ".adoc"}, extension) || strings.TrimSuffix(name, extension) == "readme"
}

// The references in a manifest of these kinds are for the Pods that it will make.
var (
	podKinds = []string{
		"Pod", "PodTemplate", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob",
	}
	manifestKinds = slices.Concat(podKinds, []string{"Secret", "ConfigMap", "List"})
)

// MakesPods reports whether a file is the manifest of a Pod or a workload. A secret in it would show in their specs.
func MakesPods(content string, names ...string) bool {
	return MayHaveReference(content) && isManifest(content, names, podKinds)
}

// isManifest reads YAML by its lines, because such a file is often a template that does not parse.
func isManifest(content string, names, kinds []string) bool {
	content = strings.TrimPrefix(content, byteOrderMark)
	if strings.HasPrefix(content, "#!") || slices.ContainsFunc(names, func(name string) bool { return path.Ext(name) == ".sh" }) {
		return false // a script may have one in a here-document, and references of its own
	}
	var object struct{ APIVersion, Kind string }
	if strings.HasPrefix(strings.TrimSpace(content), "{") && json.Unmarshal([]byte(content), &object) == nil {
		return object.APIVersion != "" && slices.Contains(kinds, object.Kind)
	}
	var hasVersion, hasKind bool
	for line := range strings.Lines(content) {
		hasVersion = hasVersion || strings.HasPrefix(line, "apiVersion:")
		if value, isKind := strings.CutPrefix(line, "kind:"); isKind {
			kind, _, _ := strings.Cut(value, "#")
			hasKind = hasKind || slices.Contains(kinds, strings.Trim(kind, " \t\r\n\"'"))
		}
	}
	return hasVersion && hasKind
}

// withoutProse drops the matches that are prose and, if the text may have comments, those in what is one in most formats.
func withoutProse(text string, matches []reference.Match, hasComments bool) []reference.Match {
	read, inComment := 0, isComment(text)
	return slices.DeleteFunc(matches, func(m reference.Match) bool {
		if i := strings.LastIndexByte(text[read:m.Start], '\n'); i >= 0 {
			read += i + 1
			inComment = isComment(text[read:])
		}
		_, remark, hasRemark := strings.Cut(text[read:m.Start], " # ")
		read, inComment = m.Start, inComment || hasRemark && !strings.ContainsAny(remark, `"'`)
		return m.Prose || inComment && hasComments
	})
}

// isComment wants a space after //, which starts a setting in an .npmrc.
func isComment(line string) bool {
	line = strings.TrimLeft(line, " \t")
	return slices.ContainsFunc([]string{"#", "// ", ";", "-- "}, func(start string) bool { return strings.HasPrefix(line, start) })
}

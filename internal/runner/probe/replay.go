package probe

import (
	"slices"
)

// Replay returns environ with the main process's changes, and lists the changes that it has applied.
// A variable that the caller has set to something else is left as it is.
func (s Snapshot) Replay(environ []string) (replayed []string, applied Snapshot) {
	replayed = slices.Clone(environ)
	index := make(map[string]int, len(environ))
	for i, entry := range environ {
		if name, _, ok := cut(entry, '='); ok {
			index[name] = i
		}
	}
	for _, c := range s {
		i, set := index[c.Name]
		if !set {
			i, replayed = len(replayed), append(replayed, c.Name)
		}
		if now := replayed[i][len(c.Name):]; now == c.Before || now == c.After {
			replayed[i], applied = c.Name+c.After, append(applied, c)
		}
		if replayed[i] == c.Name { // it is unset
			replayed[i] = ""
		}
	}
	return slices.DeleteFunc(replayed, func(entry string) bool { return entry == "" }), applied
}

// RepointFiles makes a probe's arguments name a *_FILE variable's tempfile, in place of the mounted file that holds the reference.
// A probe gets the mounted file's path from $(DB_FILE), or its chart spells the path out.
func (s Snapshot) RepointFiles(argv []string) []string {
	argv = slices.Clone(argv)
	for _, c := range s {
		_, isFile := cutSuffix(c.Name, fileSuffix)
		mounted, wasPath := cutPrefix(c.Before, "=/")
		tempfile, isPath := cutPrefix(c.After, "=/")
		if !isFile || !wasPath || !isPath || mounted == tempfile {
			continue
		}
		for i := range argv {
			argv[i] = replacePath(argv[i], "/"+mounted, "/"+tempfile)
		}
	}
	return argv
}

// replacePath replaces old wherever it is not part of a longer path.
func replacePath(text, old, with string) string {
	var replaced []byte
	for i := 0; i < len(text); {
		if after, found := cutPrefix(text[i:], old); found && (i == 0 || !inPath(text[i-1])) && (after == "" || !inPath(after[0])) {
			replaced, i = append(replaced, with...), i+len(old)
		} else {
			replaced, i = append(replaced, text[i]), i+1
		}
	}
	return string(replaced)
}

func inPath(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '.' || c == '/' || c == '-'
}

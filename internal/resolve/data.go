package resolve

import (
	"path"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
)

// Data is the part of an Input that is never read for references: outsiders' text, and what an earlier runner has resolved.
// A $(VAR) in it that the kubelet has expanded to a reference still gets the secret, as it would from a Kubernetes Secret.
type Data struct {
	// Variables are data, but one that ends in _FILE is still followed into a trusted file.
	Variables map[string]bool
	Arguments bool
	// Trusted, unless it is nil, makes all other files data. It is [contract.Exec.Trusted].
	Trusted map[string]bool

	// Resolved are the variables that an earlier runner has dealt with, and Files those that it has written secrets to.
	Resolved map[string]bool
	Files    []string
	// Digests finds that runner's results wherever a script has copied them.
	Digests Digests
}

// DataOf returns what the runner's flags say is data.
func DataOf(flags contract.Exec) Data {
	if flags.Only == nil {
		return Data{}
	}
	data := Data{Variables: map[string]bool{}, Arguments: true, Trusted: map[string]bool{"/": false}}
	for _, name := range flags.Declared {
		data.Variables[name] = true
	}
	for _, name := range flags.Only {
		delete(data.Variables, name)
	}
	for file, trusted := range flags.Trusted {
		data.Trusted[file] = trusted
	}
	return data
}

// isDataFile reports whether a file's content is data.
func (in Input) isDataFile(file string) bool {
	if contract.IsEngineVariable(path.Base(file)) { // Argo moves a long one to a ConfigMap, under its own name
		return true
	}
	if in.Data.Trusted == nil {
		return false
	}
	// A link before "..", or one of the kubelet's own directories, gives a file a path that is not listed.
	if slices.ContainsFunc(strings.Split(file, "/"), func(name string) bool { return strings.HasPrefix(name, "..") }) {
		return true
	}
	file = path.Join("/", in.fsPath(file))
	for {
		if trusted, listed := in.Data.Trusted[file]; listed || file == "/" {
			return !trusted
		}
		file = path.Dir(file)
	}
}

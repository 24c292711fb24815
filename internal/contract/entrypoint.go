package contract

import (
	"slices"
	"strings"
)

// Where the webhook cannot read an image's entrypoint, the Pod reads it as it starts:
//
//	the installer   /keyferry-runner install /keyferry/bin --lookup=web=IMAGE
//	the container   /keyferry/bin/keyferry-runner exec --container=web --from-image -- ARGS
//
// The installer leaves an Entrypoint, as JSON, in BinDir.
const (
	// LookupFlag starts each of the installer's args. CONTAINER=IMAGE follows.
	LookupFlag = "--lookup="
	// FromImageFlag is Exec.FromImage.
	FromImageFlag = "--from-image"

	// PullVolume holds the Pod's imagePullSecrets. Only the installer mounts it, at PullDir.
	PullVolume = "keyferry-pull"
	// PullDir has N.dockerconfigjson or N.dockercfg for the Pod's pull secret N.
	PullDir = Root + "/pull"
)

// LookupArg returns the installer's argument for a container.
func LookupArg(container, image string) string { return LookupFlag + Escape(container+"="+image) }

// ParseLookup undoes LookupArg, once the kubelet has expanded it.
func ParseLookup(arg string) (container, image string, ok bool) {
	pair, isLookup := strings.CutPrefix(arg, LookupFlag)
	container, image, ok = strings.Cut(pair, "=")
	return container, image, ok && isLookup && !strings.Contains(container, "/")
}

// EntrypointFile returns the name, in BinDir, of a container's Entrypoint.
func EntrypointFile(container string) string { return "entrypoint-" + container + ".json" }

// An Entrypoint is the part of an image's config that makes a process's argv.
type Entrypoint struct {
	Entrypoint []string `json:"entrypoint"`
	Cmd        []string `json:"cmd"`
}

// With follows Kubernetes's rule for a container with no command: its args replace CMD, and keep ENTRYPOINT.
func (e Entrypoint) With(args []string) (command, rest []string) {
	if !slices.Equal(e.Entrypoint, []string{""}) { // a Dockerfile's way to have none
		command = e.Entrypoint
	}
	if len(args) == 0 {
		return command, e.Cmd
	}
	return command, args
}

// Size returns about how many bytes it takes, in memory or in a Pod.
func (e Entrypoint) Size() (size int) {
	for _, list := range [...][]string{e.Entrypoint, e.Cmd} {
		for _, arg := range list {
			size += len(arg) + 16 // with the string's header
		}
	}
	return size
}

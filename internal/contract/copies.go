package contract

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
)

// For each mount of a selected volume, the app gets a copy with the references resolved.
// The copies of a container are numbered from 0. For a Secret that the author mounts at /conf:
//
//	/keyferry/src/0        the author's mount, moved
//	/keyferry/run/copy-0   where the runner writes the copy
//	/conf                  that same directory, read-only
const (
	// OriginalsDir holds the mounts that are copied.
	OriginalsDir = Root + "/src"
	// CopyPrefix starts the name of each copy in RunDir.
	CopyPrefix = "copy-"

	// PeersDir is shared by the containers that copy the same volume, so that they can change their copies together. It holds no secret.
	PeersDir = OriginalsDir + "/peers"
	// PeersSubPath is that directory in RunVolume. No container can have this name.
	PeersSubPath = ".peers"

	// PreparerPrefix starts the name of the init container that prepares a container's single-file copies.
	// The kubelet makes a missing subPath as a directory, so such a file has to exist before the container starts.
	PreparerPrefix = "keyferry-files-"
)

// A Copy tells the runner about one copied mount.
type Copy struct {
	// MountPath is where the app sees it.
	MountPath string
	// SubPath is the author's. For a single file, its extension may tell the format.
	SubPath string
}

// OriginalPath returns where the original of copy n is mounted.
func OriginalPath(n int) string { return OriginalsDir + "/" + strconv.Itoa(n) }

// CopyName returns the name of copy n in RunDir.
func CopyName(n int) string { return CopyPrefix + strconv.Itoa(n) }

// PrepareCommand returns the command that creates empty files in RunDir. Each of names is a CopyName, or a path under one.
func PrepareCommand(names []string) []string {
	return append([]string{Runner, "prepare"}, EscapeAll(names)...)
}

// String returns MOUNTPATH[,SUBPATH], escaped so that the kubelet finds no $ in it.
func (c Copy) String() string {
	return joinPaths(c.MountPath, c.SubPath)
}

func joinPaths(paths ...string) string {
	return strings.TrimRight(strings.ReplaceAll(JoinNames(paths), "%2F", "/"), ",")
}

func parseCopy(text string) (Copy, error) {
	first, second, _ := strings.Cut(text, ",")
	mountPath, firstErr := url.QueryUnescape(first)
	subPath, secondErr := url.QueryUnescape(second)
	return Copy{MountPath: mountPath, SubPath: subPath}, errors.Join(firstErr, secondErr)
}

// An Inspection tells the runner to inspect a mount that is not copied. A reference in it refuses the start.
type Inspection struct {
	Volume, MountPath, SubPath string
	// Followed are the volume's files, by their paths in it, that some container of the Pod reads through a *_FILE variable.
	Followed []string
}

// parseInspection reads VOLUME,MOUNTPATH[,SUBPATH[,FOLLOWED...]], escaped as a Copy is.
func parseInspection(text string) (c Inspection, err error) {
	volume, rest, _ := strings.Cut(text, ",")
	mountPath, rest, _ := strings.Cut(rest, ",")
	subPath, followed, _ := strings.Cut(rest, ",")
	mount, mountErr := parseCopy(mountPath + "," + subPath)
	c = Inspection{Volume: volume, MountPath: mount.MountPath, SubPath: mount.SubPath}
	if followed != "" {
		c.Followed, err = ParseNames(followed)
	}
	return c, errors.Join(mountErr, err)
}

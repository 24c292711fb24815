package contract

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Pod of an earlier format is only read, and never wrapped again, since its runner would not know our flags.
const (
	// Format is the stored format that this release writes.
	Format = 9
	// firstGatedFormat added Exec.Gate and PeersDir, and has Exec.Trusted in every Pod.
	firstGatedFormat = 8
	// firstStatedFormat changed what a runner does by default: bare references are resolved, and copies follow the kubelet.
	firstStatedFormat = 7
)

// Exec holds the flags of "keyferry-runner exec". The zero value is a run by hand.
type Exec struct {
	// Container is set for a container's main process, and names it.
	Container string
	// Format is 0 in a Pod from before format 7.
	Format int
	// Account is the Pod's NAMESPACE/SERVICEACCOUNT, for the grant that an error suggests.
	Account string
	// HostNetwork says that the Pod cannot get Workload Identity, for the fix that an error suggests.
	HostNetwork bool
	// TerminationLog replaces DefaultTerminationLog.
	TerminationLog string
	// Declared lists the container's env entries in order. They win over a
	// secret's fields, and the image's ENV does not. If nil, all that is set wins.
	Declared []string
	// Only, unless it is nil, lists those of Declared that may hold references. The others are data, and so are the arguments.
	Only []string
	// Trusted says, for a mount or a file, whether it is a Secret's or a ConfigMap's. The nearest listed path decides.
	// With Only, a file under no listed path is data. Without Only, format 8 lists every mount, so such a file is the image's.
	Trusted map[string]bool
	// Keyed lists the env entries that take their text from a Secret or a ConfigMap.
	Keyed []string
	// EnvFrom says that the container has envFrom, so a variable that is not declared may come from one too.
	EnvFrom bool
	// Copies lists the mounts that the runner copies, by their numbers.
	Copies []Copy
	// Inspections lists the other mounts of Secrets and ConfigMaps, which the runner inspects. Only formats 7 and 8 have them.
	Inspections []Inspection
	// Selects goes with Inspections. It says that the cluster selects the volumes which have references.
	Selects bool
	// Debug is for a shell from kubectl debug --copy-to, which starts even without its secrets.
	Debug bool
	Rotation
	// EnvFiles are for a run by hand. The webhook never writes them.
	EnvFiles []string
	// FromImage says that only args follow, and that the installer has read the image's Entrypoint.
	FromImage bool
	// Reuse is set for probes and hooks, which take the main process's values.
	Reuse bool
	// Liveness makes Reuse succeed if the program cannot be started. The kubelet never restarts a container for that.
	Liveness bool
	// NoWait makes Reuse fail at once if the main process has no values yet.
	NoWait bool
	// Gate makes Reuse wait for as long as the main process does, so that the container is not ready before its app has started.
	// It needs no command.
	Gate bool
}

// Prefix returns the arguments that go before the app's own, as the runner must receive them.
func (e Exec) Prefix() []string {
	args := append(make([]string, 0, 8), Runner, "exec")
	add := func(flag, value string) {
		if value != "" {
			args = append(args, flag+"="+value)
		}
	}
	set := func(flag string, on bool) {
		if on {
			args = append(args, flag)
		}
	}
	add("--container", e.Container)
	if e.Format > 0 {
		add("--format", strconv.Itoa(e.Format))
	}
	add("--account", e.Account)
	set("--host-network", e.HostNetwork)
	add("--termination-log", e.TerminationLog)
	if e.Declared != nil {
		args = append(args, "--declared="+JoinNames(e.Declared))
	}
	if e.Only != nil {
		args = append(args, "--only="+JoinNames(e.Only))
	}
	add("--trusted", joinTrusted(e.Trusted))
	add("--keyed", JoinNames(e.Keyed))
	set("--env-from", e.EnvFrom)
	for _, c := range e.Copies {
		args = append(args, "--copy="+c.String())
	}
	set("--debug", e.Debug)
	duration := func(flag string, d time.Duration) {
		if d > 0 {
			add(flag, d.String())
		}
	}
	duration("--refresh", e.Refresh)
	add("--on-change", e.OnChange)
	add("--stop-signal", e.StopSignal)
	duration("--grace", e.Grace)
	set(FromImageFlag, e.FromImage)
	if e.Liveness {
		args = append(args, "--reuse=liveness")
	} else if e.Reuse {
		args = append(args, "--reuse")
	}
	set("--no-wait", e.NoWait)
	set("--gate", e.Gate)
	return append(args, "--")
}

// ParseExec reads the arguments that follow "exec", and returns the flags and the app's command.
func ParseExec(args []string) (e Exec, command []string, err error) {
	end := slices.Index(args, "--")
	if end < 0 {
		return Exec{}, nil, errors.New("put -- before the command")
	}
	for i := 0; i < end; i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		if flag == "--env-file" && !joined && i+1 < end {
			i++
			value = args[i]
		}
		if err := e.set(flag, value); err != nil {
			return Exec{}, nil, err
		}
	}
	return e, args[end+1:], nil
}

const laterRelease = "if the webhook wrote it, set KEYFERRY_RUNNER_IMAGE to the webhook's own release"

// set reads one flag.
func (e *Exec) set(flag, value string) (err error) {
	switch flag {
	case "--env-file":
		if value == "" {
			return errors.New("--env-file needs a file")
		}
		e.EnvFiles = append(e.EnvFiles, value)
	case "--container":
		e.Container = value
	case "--format":
		if e.Format, _ = strconv.Atoi(value); e.Format < firstStatedFormat || e.Format > Format {
			return fmt.Errorf("unknown format %q; %s", value, laterRelease)
		}
	case "--account":
		e.Account = value
	case "--host-network":
		e.HostNetwork = true
	case "--termination-log":
		e.TerminationLog = value
	case "--declared":
		e.Declared, err = ParseNames(value)
	case "--only":
		e.Only, err = ParseNames(value)
	case "--trusted":
		e.Trusted, err = parseTrusted(value)
	case "--keyed":
		e.Keyed, err = ParseNames(value)
	case "--env-from":
		e.EnvFrom = true
	case "--copy", "--copy-found":
		var c Copy
		c, err = parseCopy(value)
		e.Copies = append(e.Copies, c)
	case "--check":
		var c Inspection
		c, err = parseInspection(value)
		e.Inspections = append(e.Inspections, c)
	case "--selects":
		e.Selects = true
	case "--debug":
		e.Debug = true
	case "--refresh", "--on-change", "--stop-signal", "--grace":
		if !e.setRotation(flag, value) {
			return fmt.Errorf("%s cannot be %q", flag, value)
		}
	case FromImageFlag:
		e.FromImage = true
	case "--reuse":
		e.Reuse, e.Liveness = true, value == "liveness"
	case "--no-wait":
		e.NoWait = true
	case "--gate":
		e.Gate = true
	default:
		return fmt.Errorf("unknown flag %q; %s", flag, laterRelease)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

// IsEarlier reports whether the flags are those of a Pod from before format 7.
func (e Exec) IsEarlier() bool { return e.Container != "" && e.Format == 0 }

// HasGate reports whether the Pod's format gives a container a hook or a probe that waits for the app.
func (e Exec) HasGate() bool { return e.Format >= firstGatedFormat }

// ListsEveryMount reports whether the Pod's format has Trusted without Only.
func (e Exec) ListsEveryMount() bool { return e.Format >= firstGatedFormat }

// FollowsKubelet reports whether the runner stays to pass on the kubelet's updates. The kubelet updates nothing under a subPath.
func (e Exec) FollowsKubelet() bool {
	return e.Format > 0 && slices.ContainsFunc(e.Copies, func(c Copy) bool { return c.SubPath == "" })
}

// JoinNames returns a list in which the kubelet finds no $, and whose items may hold commas.
func JoinNames(names []string) string {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = url.QueryEscape(name)
	}
	return strings.Join(escaped, ",")
}

// ParseNames undoes JoinNames. It does not return nil for an empty list.
func ParseNames(list string) ([]string, error) {
	names := []string{}
	for escaped := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name, err := url.QueryUnescape(escaped)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

// joinTrusted lists the paths, with a - before each that is not trusted.
func joinTrusted(paths map[string]bool) string {
	if len(paths) == 0 {
		return ""
	}
	list := slices.Sorted(maps.Keys(paths))
	for i, path := range list {
		if !paths[path] {
			list[i] = "-" + path
		}
	}
	return joinPaths(list...)
}

func parseTrusted(list string) (map[string]bool, error) {
	items, err := ParseNames(list)
	paths := map[string]bool{}
	for _, item := range items {
		path, untrusted := strings.CutPrefix(item, "-")
		paths[path] = !untrusted
	}
	return paths, err
}

// CutPrefix undoes Prefix. It reports false if command does not start with flags that this release writes.
func CutPrefix(command []string) (e Exec, app []string, ok bool) {
	if IndexRunner(command) != 0 {
		return Exec{}, command, false
	}
	e, app, err := ParseExec(command[2:])
	if err != nil || e.EnvFiles != nil {
		return Exec{}, command, false
	}
	return e, app, true
}

// IndexRunner returns where argv calls "keyferry-runner exec" at our path, or -1.
func IndexRunner(argv []string) int {
	for i := range len(argv) - 1 {
		if argv[i] == Runner && argv[i+1] == "exec" {
			return i
		}
	}
	return -1
}

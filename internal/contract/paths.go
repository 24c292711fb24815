// Package contract holds the names and formats that users write and clusters store:
// annotations, routes, paths, and what the webhook tells the runner.
//
// Pods and registrations outlive releases. Add to this package; never rename a
// part or change its meaning.
package contract

// What the webhook adds to a Pod.
const (
	// InstallerName is the init container that copies the runner into the Pod.
	InstallerName = "keyferry-install"
	// BinVolume is mounted at BinDir.
	BinVolume = "keyferry-bin"
	// RunVolume has a directory for each container, which is mounted at RunDir.
	RunVolume = "keyferry-run"
)

const (
	// ImageRunner is the runner's path in the Keyferry image.
	ImageRunner = "/" + RunnerName
	// RunnerName is the file name that the runner is called by, wherever it is installed.
	RunnerName = "keyferry-runner"
	// ShimName is a small program beside the runner in the Keyferry image. The installer gives it the runner's name.
	ShimName = "keyferry-shim"
	// FullSuffix is added to the runner's own name when the shim has taken it. Linux cuts a process's name just before it.
	FullSuffix = "-full"

	// Root holds our mounts in a wrapped container.
	Root = "/keyferry"
	// BinDir is shared by the Pod, and read-only to the app. The installer fills it, or it is the Keyferry image's root.
	BinDir = Root + "/bin"
	// Runner is the path that a wrapped container calls the runner by.
	Runner = BinDir + "/" + RunnerName
	// RunDir is in memory and private to one container. Secret bytes go nowhere else.
	RunDir = Root + "/run"

	// FileSuffix ends the name of a variable that may point at a file that holds a reference.
	FileSuffix = "_FILE"

	// TimeoutVariable says how long a container's runner waits for its secrets.
	TimeoutVariable = "KEYFERRY_TIMEOUT"

	// DefaultTerminationLog is Kubernetes's default terminationMessagePath.
	DefaultTerminationLog = "/dev/termination-log"
)

// InstallCommand returns the command of the init container that delivers the runner.
func InstallCommand() []string { return []string{ImageRunner, "install", BinDir} }

// TokenMountPath is where the API server mounts a ServiceAccount's token. Before Kubernetes 1.21, that is a Secret volume.
const TokenMountPath = "/var/run/secrets/kubernetes.io/serviceaccount" //nolint:gosec // a path

package pod

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
)

// These are corev1's types, with only the fields that Keyferry writes. The whole ones lead to
// dozens of others, and the encoder would prepare for them all before the first reply.

// A NewContainer is an init container to add.
type NewContainer struct {
	Name                     string                          `json:"name"`
	Image                    string                          `json:"image,omitempty"`
	Command                  []string                        `json:"command,omitempty"`
	Args                     []string                        `json:"args,omitempty"`
	Resources                json.RawMessage                 `json:"resources,omitempty"`
	VolumeMounts             []MountItem                     `json:"volumeMounts,omitempty"`
	TerminationMessagePolicy corev1.TerminationMessagePolicy `json:"terminationMessagePolicy,omitempty"`
	ImagePullPolicy          corev1.PullPolicy               `json:"imagePullPolicy,omitempty"`
	SecurityContext          *SecurityContext                `json:"securityContext,omitempty"`
}

// A SecurityContext is a NewContainer's.
type SecurityContext struct {
	Capabilities             *corev1.Capabilities   `json:"capabilities,omitempty"`
	RunAsUser                *int64                 `json:"runAsUser,omitempty"`
	RunAsGroup               *int64                 `json:"runAsGroup,omitempty"`
	RunAsNonRoot             *bool                  `json:"runAsNonRoot,omitempty"`
	ReadOnlyRootFilesystem   *bool                  `json:"readOnlyRootFilesystem,omitempty"`
	AllowPrivilegeEscalation *bool                  `json:"allowPrivilegeEscalation,omitempty"`
	SeccompProfile           *corev1.SeccompProfile `json:"seccompProfile,omitempty"`
}

// A NewVolume is a volume to add. It has one source.
type NewVolume struct {
	Name      string                    `json:"name"`
	EmptyDir  *EmptyDir                 `json:"emptyDir,omitempty"`
	Projected *ProjectedSecrets         `json:"projected,omitempty"`
	Image     *corev1.ImageVolumeSource `json:"image,omitempty"`
}

// ProjectedSecrets is a projected volume whose sources are all Secrets.
type ProjectedSecrets struct {
	Sources []SecretSource `json:"sources"`
}

// A SecretSource is one Secret in a projected volume.
type SecretSource struct {
	Secret corev1.SecretProjection `json:"secret"`
}

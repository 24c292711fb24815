package analyze

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject"
)

// nodeIdentity replaces the webhook's warning about hostNetwork, since check also sees what Secrets and ConfigMaps hold.
func (w *Workload) nodeIdentity() (findings []Finding) {
	if !w.Pod.Spec.HostNetwork {
		return nil
	}
	for _, c := range w.Containers {
		readsSecrets := len(c.Uses) > 0 && c.reason != inject.Skipped
		if readsSecrets && !c.HasKeyFile && !c.Defines(contract.SecretsDirVariable) {
			findings = append(findings, w.finding(diag.Location{Container: c.Name}, Key{}).with(diag.HostNetwork()))
		}
	}
	return findings
}

// mountsPoolToken reports whether the container has a token for GKE's workload pool.
// A credentials file beside that stands for the Pod's ServiceAccount, and not for a key's account.
func (w *Workload) mountsPoolToken(c *Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool {
		volume := w.Pod.Volume(mount.Name)
		if volume == nil || volume.Projected == nil {
			return false
		}
		for _, source := range volume.Projected.Sources {
			if strings.HasSuffix(source.Token.Audience, diag.PoolSuffix) {
				return true
			}
		}
		return false
	})
}

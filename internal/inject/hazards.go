package inject

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/delivery"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// These rules are about containers that would behave differently under the runner, whatever their references.

// lostCapabilities covers a program with file capabilities (setcap) that does not run as root. Without privilege
// escalation it gets only the capabilities that the process already has, and the process lost them when it started the runner.
func lostCapabilities(p *pod.Pod, c *Container) diag.List {
	security := &c.SecurityContext
	mayEscalate := security.AllowPrivilegeEscalation == nil || *security.AllowPrivilegeEscalation
	if len(security.Capabilities.Add) == 0 || mayEscalate || isRoot(p, c.Container) {
		return nil
	}
	return diag.List{diag.Warningf(diag.CapabilitiesLost,
		"a program with file capabilities (setcap) loses them under the runner when allowPrivilegeEscalation is false").
		WithFix("if it needs them, list the container in %s", contract.SkipAnnotation).At(c.Location())}
}

// hostNetworkIdentity warns that a hostNetwork Pod reads secrets as its node. The runner reports that for references hidden from us.
func hostNetworkIdentity(a *Analysis) diag.List {
	if !a.request.Pod.Spec.HostNetwork {
		return nil
	}
	for _, c := range a.Containers {
		if c.Decision != Wrap || c.hasSetting(contract.CredentialsVariable) || c.hasSetting(contract.SecretsDirVariable) {
			continue
		}
		if c.HasReference() || a.settings.readsAnnotatedReference(c) {
			return diag.List{diag.HostNetwork()}
		}
	}
	return nil
}

// hasSetting reports whether the container has a variable that the runner can use before it has read a secret.
func (c *Container) hasSetting(name string) bool {
	v := c.Vars.Get(name)
	return v != nil && !v.HoldsSecret() && (v.Text != "" || !v.Complete)
}

func reservedVariables(_ *pod.Pod, c *Container) (problems diag.List) {
	for _, v := range c.Env {
		if contract.IsHelper(v.Name) {
			problems = problems.With(diag.Errorf(diag.NameReserved, "Keyferry needs the names that start with %s", contract.HelperPrefix).
				WithFix("rename the variable").At(c.Variable(v.Name)))
		}
	}
	return problems
}

func preparerObstacles(p *pod.Pod, c *Container) diag.List {
	return delivery.PreparerObstacles(p, &c.Target)
}

func reservedMountPaths(_ *pod.Pod, c *Container) (problems diag.List) {
	ours := []string{contract.BinDir, contract.RunDir}
	if len(c.Copies) > 0 {
		ours = append(ours, contract.OriginalsDir)
	}
	for _, mount := range c.VolumeMounts {
		if !wrap.IsBinMount(mount) && !wrap.IsRunMount(mount, c.Name) && overlaps(mount, ours) {
			problems = problems.With(diag.Errorf(diag.NameReserved, "it mounts volume %.63q at %.255q, and Keyferry needs %s",
				mount.Name, mount.MountPath, strings.Join(ours, " and ")).WithFix("mount the volume elsewhere").At(c.Location()))
		}
	}
	return problems
}

// overlaps reports whether a mount would contain our directories, hide one, or lie inside one.
func overlaps(mount corev1.VolumeMount, ours []string) bool {
	if !strings.Contains(mount.MountPath, contract.Root[1:]) {
		return false
	}
	dir := wrap.MountPath(mount)
	return dir == contract.Root || slices.ContainsFunc(ours, func(our string) bool { return strings.HasPrefix(dir+"/", our+"/") })
}

// impossibleRestart refuses a restart that would end the container for good. Under OnFailure, a graceful stop is final too.
func impossibleRestart(p *pod.Pod, c *Container) diag.List {
	policy := restartPolicy(p, c.Container)
	if c.Rotation.OnChange != contract.Restart || policy == corev1.RestartPolicyAlways {
		return nil
	}
	return diag.List{diag.Errorf(diag.AnnotationInvalid, "the kubelet would not start it again, since its restartPolicy is %.20s", policy).
		WithFix("use a signal, or name only other containers").
		At(diag.Location{Annotation: contract.OnChangeAnnotation, Container: c.Name})}
}

// doubtfulCommand reports a lookup that gave the runner no command to start, or one that may be wrong.
func doubtfulCommand(_ *pod.Pod, c *Container) diag.List {
	var d diag.Diagnostic
	switch {
	case c.lookup == nil:
		return nil
	case c.fromImage:
		d = diag.Warningf(diag.EntrypointDeferred,
			"the Pod will read its image's entrypoint as it starts, because the webhook cannot: %v", c.lookup.err)
	case c.lookup.err != nil:
		d = diag.Errorf(diag.EntrypointUnknown,
			"it has no command, and the entrypoint of image %.600q cannot be read: %v", c.Image, c.lookup.err).
			WithFix(`set its command, or annotate the Pod with %s%.63s: '["/the/entrypoint", "argument"]'`,
				contract.CommandAnnotationPrefix, c.Name)
	case len(c.Command)+len(c.Args) == 0:
		d = diag.Errorf(diag.EntrypointUnknown, "it has no command, and image %q has no ENTRYPOINT or CMD", c.inPod.Image).
			WithFix("set its command")
	case c.lookup.Stale != nil:
		d = diag.Warningf(diag.EntrypointStale, "%v", c.lookup.Stale)
	default:
		return nil
	}
	return diag.List{d.At(c.Location())}
}

// unverifiedEntrypoint warns that an image which is never pulled may differ from the registry's. An image with a digest cannot.
func unverifiedEntrypoint(_ *pod.Pod, c *Container) diag.List {
	usesRegistry := c.lookup != nil || c.needsLookup
	if c.ImagePullPolicy != corev1.PullNever || !usesRegistry || hasDigest(c.Image) {
		return nil
	}
	return diag.List{diag.Warningf(diag.EntrypointUnverified,
		"its imagePullPolicy is Never, but its entrypoint comes from the registry, whose image may differ from the node's").
		WithFix("set its command").At(c.Location())}
}

// changedImageOfFixedCommand denies a changed image if we cannot rewrite the command that was read from the old one.
func changedImageOfFixedCommand(a *Analysis) diag.List {
	return a.changedImages(func(c *Container) bool {
		installerFollows := c.fromImage && !a.settings.skip[contract.All]
		return c.Decision != Wrap && c.Reason != MirrorPod && !installerFollows
	})
}

// changedImageAfterWrapping reports an image that another webhook has replaced after our last turn.
func changedImageAfterWrapping(a *Analysis) diag.List {
	return a.changedImages(func(c *Container) bool { return c.Decision == Wrap })
}

func (a *Analysis) changedImages(applies func(*Container) bool) (problems diag.List) {
	for _, c := range a.Containers {
		o, found := storedOrigin(a.request.Pod, c.inPod)
		unpinnedByWebhook := c.HasRunner() && wrap.IsPinOf(o.image, c.Image)
		if !found || !applies(c) || o.mayBe(c.Image) || unpinnedByWebhook {
			continue
		}
		d := diag.Errorf(diag.EntrypointChanged, "its command is the entrypoint of image %q, and its image is %.600q", o.image, c.Image)
		d = d.WithFix("write the new image, or a command, in the unwrapped manifest, and apply or inject that")
		problems = problems.With(d.At(c.Location()))
	}
	return problems
}

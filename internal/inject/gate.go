package inject

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// The kubelet takes the runner for the app. It would call a container ready while the runner still waits for its secrets, and
// a rollout would replace healthy Pods. So each container gets a gate: a hook or a probe that returns once the app has started.
//
//	postStart hook    Costs no time, and no probe runs meanwhile. The kubelet starts no later container until it returns.
//	startup probe     Lets later containers start, except after a sidecar. The kubelet takes a second or two to run it.
//	readiness probe   Holds nothing else back, and runs for the Pod's whole life.

// placeGates gives each app container and sidecar that has the runner its gate.
func (a *Analysis) placeGates(draft *pod.Draft) {
	// A container's gate depends on the containers after it, so the loop runs backwards.
	var later laterContainers
	redirectsTraffic := slices.ContainsFunc(a.Containers, func(c *Container) bool { return mayChangeNetwork(c.inPod) })
	for _, c := range slices.Backward(a.Containers) {
		if !c.lasts() {
			continue
		}
		needsLater := a.request.Offline || later.hasKnownProxy || later.exist && (redirectsTraffic || mayNameLocalProxy(c.inPod))
		switch {
		case !c.HasRunner() || c.Decision == Keep && wrap.Flags(c.inPod).Format != contract.Format:
		case c.debug: // its shell starts even without the secrets
			wrap.SetGate(draft.Edit(c.inPod), "")
		case c.isInit:
			wrap.SetGate(draft.Edit(c.inPod), sidecarGate(c.inPod, needsLater))
		default:
			// A hook fails, with a warning event, if the container ends first.
			mayEnd := restartPolicy(a.request.Pod, c.inPod) != corev1.RestartPolicyAlways
			// A later container with no reference might be a transparent proxy, which a hook would keep from starting.
			wrap.SetGate(draft.Edit(c.inPod), chooseGate(c.inPod, !needsLater && !later.hasPlain && !mayEnd))
		}
		later.exist = true
		later.hasKnownProxy = later.hasKnownProxy || a.request.Options.skipsInAuto(c.Name)
		later.hasPlain = later.hasPlain || !c.HasReference()
	}
}

// laterContainers describes the app containers and sidecars that start after a given one.
type laterContainers struct {
	exist         bool
	hasPlain      bool // one of them has no reference
	hasKnownProxy bool // one of them has the name of a mesh's proxy
}

// chooseGate returns "" if the author's own postStart command or startup probe has to serve as the gate. Both wait for the app.
func chooseGate(c *pod.Container, mayUseHook bool) pod.HandlerKind {
	hook := c.Handler(pod.PostStart)
	runsCommand := len(hook.Command()) > 0
	switch {
	case wrap.IsGateOnly(c.StartupProbe): // an earlier review chose it, and it never blocks a later container
		return pod.StartupProbe
	case mayUseHook && (hook == nil || runsCommand):
		return pod.PostStart
	case c.StartupProbe != nil, runsCommand && !wrap.IsGateOnly(hook):
		return ""
	default:
		return pod.StartupProbe
	}
}

// sidecarGate is chooseGate for a sidecar. If the sidecar needs a later container, a hook or a startup probe would deadlock them.
func sidecarGate(c *pod.Container, needsLater bool) pod.HandlerKind {
	hasOwnProbe := c.ReadinessProbe != nil || c.StartupProbe != nil && !wrap.IsGateOnly(c.StartupProbe)
	switch {
	case wrap.IsGateOnly(c.ReadinessProbe), needsLater && !hasOwnProbe:
		return pod.ReadinessProbe
	case needsLater:
		return ""
	default:
		return chooseGate(c, true)
	}
}

// mayChangeNetwork reports whether a container may redirect the Pod's traffic, as a mesh's does.
func mayChangeNetwork(c *pod.Container) bool {
	return c.SecurityContext.Privileged || slices.Contains(c.SecurityContext.Capabilities.Add, "NET_ADMIN")
}

// mayNameLocalProxy reports whether a container's variables may send its runner to an address in the Pod.
func mayNameLocalProxy(c *pod.Container) bool {
	return len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, func(v pod.EnvVar) bool {
		isAddress := strings.EqualFold(v.Name, "HTTPS_PROXY") || v.Name == "GCE_METADATA_HOST"
		isInValue := func(sign string) bool { return strings.Contains(v.Value, sign) }
		return isAddress && (v.ValueFrom != nil || slices.ContainsFunc([]string{"localhost", "127.0.0.", "[::1]", "$("}, isInValue))
	})
}

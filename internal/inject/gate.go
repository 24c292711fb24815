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
	if a.settings.format < contract.Format {
		return
	}
	// What comes later in the Pod decides, so this goes backwards.
	later := laterContainers{anyMayBeProxy: a.request.Offline}
	inits := a.request.Pod.Spec.InitContainers
	redirectsTraffic := slices.ContainsFunc(inits, mayChangeNetwork)
	for i, c := range slices.Backward(a.Containers) {
		isInit := i < len(inits)
		if isInit && c.RestartPolicy != corev1.RestartPolicyAlways {
			continue
		}
		switch {
		case !c.HasRunner() || c.Decision == Keep && wrap.Flags(c.inPod).Format != contract.Format:
		case c.debug: // its shell starts even without the secrets
			wrap.SetGate(draft.Edit(c.inPod), "")
		case isInit:
			// Nearly every sidecar has a later container that may be a proxy, so here it takes a sign of one.
			needsLater := a.request.Offline || later.hasKnownProxy || later.anyMayBeProxy && (redirectsTraffic || namesLocalProxy(c.inPod))
			wrap.SetGate(draft.Edit(c.inPod), sidecarGate(c.inPod, needsLater))
		default:
			// A hook fails, with a warning event, if the container ends first.
			mayEnd := restartPolicy(a.request.Pod, c.inPod) != corev1.RestartPolicyAlways
			wrap.SetGate(draft.Edit(c.inPod), chooseGate(c.inPod, !later.anyMayBeProxy && !mayEnd))
		}
		later.hasKnownProxy = later.hasKnownProxy || a.request.Options.skipsInAuto(c.Name)
		later.anyMayBeProxy = later.anyMayBeProxy || !c.HasReference()
	}
}

// laterContainers describes the app containers and sidecars that start after a given one.
type laterContainers struct {
	// anyMayBeProxy says that the way to Google may lead through one of them. It cannot lead through one that has a reference itself.
	anyMayBeProxy bool
	hasKnownProxy bool // one of them has the name of a mesh's proxy
}

// chooseGate returns no kind if a handler of the author's must do: a postStart command, which waits for the app, or a startup probe.
func chooseGate(c *pod.Container, mayUseHook bool) pod.HandlerKind {
	hook := c.Handler(pod.PostStart)
	runsCommand := len(hook.Command()) > 0
	switch {
	case wrap.IsGateOnly(c.StartupProbe): // it is always safe, and whoever chose it may have known more than we do
		return pod.StartupProbe
	case mayUseHook && (hook == nil || runsCommand):
		return pod.PostStart
	case c.StartupProbe != nil, runsCommand && !wrap.IsGateOnly(hook):
		return ""
	default:
		return pod.StartupProbe
	}
}

// sidecarGate is chooseGate for a sidecar. If that needs a later container, a hook or a startup probe would keep both from starting.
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

// mayChangeNetwork reports whether an init container may redirect the Pod's traffic, as a mesh's does.
func mayChangeNetwork(c *pod.Container) bool {
	return slices.Contains(c.SecurityContext.Capabilities.Add, "NET_ADMIN")
}

// namesLocalProxy reports whether a container's variables send its runner to an address in the Pod.
func namesLocalProxy(c *pod.Container) bool {
	return slices.ContainsFunc(c.Env, func(v pod.EnvVar) bool {
		isAddress := strings.EqualFold(v.Name, "HTTPS_PROXY") || v.Name == "GCE_METADATA_HOST"
		return isAddress && (strings.Contains(v.Value, "localhost") || strings.Contains(v.Value, "127.0.0."))
	})
}

package inject

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
)

// rotation is what keyferry/refresh and keyferry/on-change ask for.
type rotation struct {
	interval time.Duration
	actions  map[string]string       // by container; that of "" is for all the others
	lasting  map[*pod.Container]bool // a plain init container has nothing to refresh
}

func (s *settings) readRotation(p *pod.Pod, containers map[string]int) {
	interval, refreshes := p.Annotations()[contract.RefreshAnnotation]
	list, acts := p.Annotations()[contract.OnChangeAnnotation]
	if !refreshes && !acts {
		return
	}
	r := &s.rotation
	r.interval, _ = time.ParseDuration(strings.TrimSpace(interval))
	if !refreshes {
		s.invalid(contract.OnChangeAnnotation, "nothing changes unless secrets are read again", "add "+contract.RefreshAnnotation+": 10m")
	} else if r.interval < contract.MinRefresh {
		s.invalid(contract.RefreshAnnotation, "it is not a duration of at least "+contract.MinRefresh.String(), "write it like 10m or 1h")
	}

	r.actions = map[string]string{}
	named := nameSet{}
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name, text, isNamed := strings.Cut(item, "=")
		if !isNamed {
			name, text = "", item
		}
		name = strings.TrimSpace(name)
		action, ok := contract.ParseAction(strings.TrimSpace(text))
		if !ok || r.actions[name] != "" || isNamed && len(validation.IsDNS1123Label(name)) > 0 {
			s.invalid(contract.OnChangeAnnotation, "it is not one signal or restart for each container",
				`write it like SIGHUP, or like "web=SIGHUP,worker=restart"`)
			break
		}
		r.actions[name] = action
		if isNamed {
			named[name] = true
		}
	}
	s.report(unknownContainers(contract.OnChangeAnnotation, named, containers)...)

	r.lasting = lastingContainers(p)
}

// lastingContainers returns the app containers and the sidecars.
func lastingContainers(p *pod.Pod) map[*pod.Container]bool {
	lasting := map[*pod.Container]bool{}
	for _, c := range p.Spec.InitContainers {
		lasting[c] = c.RestartPolicy == corev1.RestartPolicyAlways
	}
	for _, c := range p.Spec.Containers {
		lasting[c] = true
	}
	return lasting
}

// flags returns the runner's flags for one of the Pod's containers.
func (r rotation) flags(p *pod.Pod, c *pod.Container) (flags contract.Rotation) {
	if !r.lasting[c] || r.interval < contract.MinRefresh {
		return flags
	}
	flags = contract.Rotation{Refresh: r.interval, OnChange: cmp.Or(r.actions[c.Name], r.actions[""])}
	if name, number := contract.ParseSignal(c.StopSignal()); number > 0 {
		flags.StopSignal = name
	}
	if flags.OnChange != contract.Restart {
		return flags
	}
	if seconds := p.Spec.GracePeriodSeconds; seconds != nil && *seconds != corev1.DefaultTerminationGracePeriodSeconds {
		flags.Grace = time.Duration(min(max(*seconds, 1), 1<<30)) * time.Second
	}
	return flags
}

// restartPolicy returns that of an app container or a sidecar.
func restartPolicy(p *pod.Pod, c *pod.Container) corev1.RestartPolicy {
	return cmp.Or(c.RestartPolicy, p.Spec.RestartPolicy, corev1.RestartPolicyAlways)
}

// findPeers marks the containers that follow a volume which another follows too.
func (a *Analysis) findPeers() {
	if a.settings.format < contract.Format || len(a.settings.scope.Selected) == 0 {
		return
	}
	lasting, first := lastingContainers(a.request.Pod), map[string]*Container{}
	for _, c := range a.Containers {
		if c.Decision != Wrap || !lasting[c.inPod] {
			continue
		}
		for _, volume := range c.FollowedVolumes() {
			if other := first[volume]; other == nil {
				first[volume] = c
			} else if other != c {
				c.HasPeers, other.HasPeers = true, true
			}
		}
	}
}

// checkRestart refuses a restart that would end the container for good. Under OnFailure, an app that stops gracefully does so.
func checkRestart(p *pod.Pod, c *Container) diag.List {
	policy := restartPolicy(p, c.Container)
	if c.Rotation.OnChange != contract.Restart || policy == corev1.RestartPolicyAlways {
		return nil
	}
	return diag.List{diag.Errorf(diag.AnnotationInvalid, "the kubelet would not start it again, since its restartPolicy is %.20s", policy).
		WithFix("use a signal, or name only other containers").
		At(diag.Location{Annotation: contract.OnChangeAnnotation, Container: c.Name})}
}

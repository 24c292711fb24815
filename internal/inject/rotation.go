package inject

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/pod"
)

// rotation is what keyferry/refresh and keyferry/on-change ask for.
type rotation struct {
	interval time.Duration
	actions  map[string]string // by container; that of "" is for all the others
}

func (r *reader) readRotation(containers map[string]int) (asked rotation) {
	interval, refreshes := r.pod.Annotations()[contract.RefreshAnnotation]
	list, acts := r.pod.Annotations()[contract.OnChangeAnnotation]
	if !refreshes && !acts {
		return asked
	}
	asked.interval, _ = time.ParseDuration(strings.TrimSpace(interval))
	if !refreshes {
		r.invalid(contract.OnChangeAnnotation, "nothing changes unless secrets are read again", "add "+contract.RefreshAnnotation+": 10m")
	} else if asked.interval < contract.MinRefresh {
		r.invalid(contract.RefreshAnnotation, "it is not a duration of at least "+contract.MinRefresh.String(), "write it like 10m or 1h")
	}

	asked.actions = map[string]string{}
	named := nameSet{}
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name, text, isNamed := strings.Cut(item, "=")
		if !isNamed {
			name, text = "", item
		}
		name = strings.TrimSpace(name)
		action, ok := contract.ParseAction(strings.TrimSpace(text))
		if !ok || asked.actions[name] != "" || isNamed && len(validation.IsDNS1123Label(name)) > 0 {
			r.invalid(contract.OnChangeAnnotation, "it is not one signal or restart for each container",
				`write it like SIGHUP, or like "web=SIGHUP,worker=restart"`)
			break
		}
		asked.actions[name] = action
		if isNamed {
			named[name] = true
		}
	}
	r.report(unknownContainers(contract.OnChangeAnnotation, named, containers)...)
	return asked
}

// flags returns the runner's flags for an app container or a sidecar.
func (r rotation) flags(p *pod.Pod, c *pod.Container) (flags contract.Rotation) {
	if r.interval < contract.MinRefresh {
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

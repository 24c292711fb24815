package check

import (
	"fmt"
	"math"
	"time"

	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
)

const (
	month = 30 * 24 * time.Hour
	// dollarsPerAccess is Secret Manager's list price.
	dollarsPerAccess = 0.03 / 10_000
)

// A Cost is what keyferry/refresh reads for one workload in 30 days.
type Cost struct {
	Namespace string `json:"namespace,omitzero"`
	Object    string `json:"object"`
	// Pods is the object's replicas, and at least 1. A DaemonSet's cost is thus for each node.
	Pods  int64 `json:"pods"`
	Calls int64 `json:"calls"`
	// Dollars is for Secret Manager's calls alone.
	Dollars float64 `json:"dollars"`
}

func (c Cost) String() string {
	return fmt.Sprintf("%s: about %d calls and $%.2f a month, with %d Pod(s)", qualify(c.Namespace, c.Object), c.Calls, c.Dollars, c.Pods)
}

// cost reports false for a workload that refreshes nothing.
func (w *workload) cost() (Cost, bool) {
	intervals := map[string]time.Duration{}
	for _, c := range w.analysis.Containers {
		if c.Decision == inject.Wrap {
			intervals[c.Name] = c.Rotation.Refresh
		}
	}
	cost := Cost{Namespace: w.Namespace, Object: w.Object.String(), Pods: w.replicas()}
	var accesses int64
	for _, c := range w.containers {
		interval := intervals[c.Name]
		if interval == 0 {
			continue
		}
		followed := map[reference.Secret]bool{}
		for _, u := range c.Uses {
			if u.IsResolved() && u.Secret != (reference.Secret{}) && !u.Secret.IsPinned() {
				followed[u.Secret] = true
			}
		}
		calls := cost.Pods * int64(month/interval)
		for secret := range followed {
			cost.Calls += calls
			if secret.Scheme() == reference.SecretManager {
				accesses += calls
			}
		}
	}
	cost.Dollars = math.Round(float64(accesses)*dollarsPerAccess*100) / 100
	return cost, cost.Calls > 0
}

func (w *workload) replicas() int64 {
	view, err := pod.DecodeObject[struct {
		Spec struct {
			Replicas int32 `json:"replicas"`
		} `json:"spec"`
	}](w.Object.JSON)
	if err != nil {
		return 1
	}
	return int64(max(view.Spec.Replicas, 1))
}

//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// A step is something that a user does, or that happens to one.
type step struct {
	name string
	take func(*walk)
	// needsAllUp keeps it out of an outage.
	needsAllUp bool
}

func steps() []step {
	return []step{
		{name: "label the namespace", take: (*walk).label},
		{name: "apply in any order", take: (*walk).applyInAnyOrder},
		{name: "helm upgrade to references", take: func(w *walk) { w.upgrade(w.someApps(), true) }},
		{name: "helm upgrade to passwords", take: func(w *walk) { w.upgrade(w.someApps(), false) }},
		{name: "edit", take: (*walk).edit},
		{name: "delete and create an object", take: (*walk).recreateObject},
		{name: "delete and create an app", take: (*walk).recreateApp},
		{name: "rotate", take: (*walk).rotate, needsAllUp: true},
		{name: "roll out", take: func(w *walk) { w.rollOut(w.someApps()...) }},
		{name: "kill a container", take: (*walk).kill},
		{name: "take the webhook down", take: (*walk).withoutWebhook, needsAllUp: true},
		{name: "take Google down", take: (*walk).withoutGoogle, needsAllUp: true},
	}
}

func (w *walk) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *walk) someApps() []*app { return shuffled(w.random, w.apps)[:1+w.random.IntN(len(w.apps))] }

// anyApp prefers an app that has a reference.
func (w *walk) anyApp() *app {
	apps := shuffled(w.random, w.apps)
	if i := slices.IndexFunc(apps, (*app).hasReference); i >= 0 && w.chance(70) {
		return apps[i]
	}
	return apps[0]
}

// newPassword changes the app's value. A reference names a new secret.
func (w *walk) newPassword(a *app, asReference bool) {
	w.passwords++
	a.password = numberedPassword(w.passwords)
	if asReference {
		a.password = fmt.Sprintf("sm://shop/%s-%d", a.name, w.passwords)
		if a.delimits {
			a.password = "$(" + a.password + ")"
		}
		w.addVersion(a.password, w.passwords)
	}
	w.note("  %s is to have %s", a, a.password)
}

func (w *walk) addVersion(reference string, number int) {
	w.secrets[reference] = append(w.secrets[reference], number)
	var versions []string
	for _, n := range w.secrets[reference] {
		versions = append(versions, numberedPassword(n))
	}
	w.google.Set(secretOf(reference), versions...)
}

// newTemplate changes the app's Pods, as a new version of its chart would.
func (w *walk) newTemplate(a *app) {
	w.revisions++
	a.annotations["revision"] = fmt.Sprint(w.revisions)
	w.note("  %s is to have a new template", a)
}

// resetTemplate drops what advice has added.
func (a *app) resetTemplate() {
	a.annotations = map[string]string{}
	if a.refreshes {
		a.annotations[contract.RefreshAnnotation] = "10s"
	}
}

// install begins half of the walks as a running release that knows nothing of Keyferry.
func (w *walk) install() {
	isNew := w.chance(50)
	w.note("install")
	if isNew {
		w.label()
	}
	for _, a := range w.apps {
		w.newPassword(a, isNew && w.chance(70))
	}
	if isNew && w.chance(50) {
		w.applyShuffled(w.apps)
	} else {
		w.followingAdvice(w.helmUpgrade)
	}
	w.settle()
}

func (w *walk) label() {
	w.note("  label the namespace")
	for _, ns := range []namespace{w.ours, w.twin} {
		ns.kubectl("label", "namespace", ns.name, "keyferry/wrap=auto")
	}
}

func (w *walk) upgrade(apps []*app, toReferences bool) {
	for _, a := range apps {
		w.newPassword(a, toReferences)
		if w.chance(40) {
			w.newTemplate(a)
		}
	}
	w.followingAdvice(w.helmUpgrade)
}

func (w *walk) applyInAnyOrder() {
	apps := shuffled(w.random, w.apps)[:2]
	for _, a := range apps {
		w.newPassword(a, w.chance(70))
		w.newTemplate(a)
	}
	w.applyShuffled(apps)
}

// applyShuffled lets each document take effect before the next, so that a Pod that can come before its object does.
func (w *walk) applyShuffled(apps []*app) {
	var applies []func()
	for _, a := range apps {
		applies = append(applies, func() { w.apply(a, a.kind) }, func() { w.apply(a, "Deployment") })
	}
	for _, apply := range shuffled(w.random, applies) {
		apply()
		w.settle()
	}
}

func (w *walk) edit() {
	a := w.anyApp()
	w.newPassword(a, w.chance(70))
	w.apply(a, a.kind)
}

func (w *walk) recreateObject() {
	a := w.anyApp()
	w.remove(a, a.kind)
	if w.chance(50) {
		w.rollOut(a)
	}
	w.settle()
	w.newPassword(a, w.chance(70))
	w.apply(a, a.kind)
}

func (w *walk) recreateApp() {
	a := w.anyApp()
	w.remove(a, "Deployment", a.kind)
	w.settle()
	a.resetTemplate()
	w.newPassword(a, w.chance(70))
	w.applyShuffled([]*app{a})
}

// rotate gives every secret in use a new version, and rolls out the apps that do not refresh, as docs/rotation.md says.
func (w *walk) rotate() {
	if !slices.ContainsFunc(w.apps, (*app).hasReference) {
		w.upgrade(w.someApps(), true)
		w.settle()
	}
	var stale []*app
	for _, a := range w.apps {
		if !a.hasReference() {
			continue
		}
		w.passwords++
		w.addVersion(a.stored, w.passwords)
		w.note("  %s becomes %s", a.stored, numberedPassword(w.passwords))
		if !a.refreshes {
			stale = append(stale, a)
		}
	}
	w.mirror()
	w.rollOut(stale...)
}

// rollOut does what kubectl rollout restart does. That command refuses to run twice in a second.
func (w *walk) rollOut(apps ...*app) {
	for _, a := range apps {
		w.note("  roll out %s", a)
		w.revisions++
		w.ours.kubectl("patch", "deployment", a.name,
			fmt.Sprintf(`--patch={"spec": {"template": {"metadata": {"annotations": {"restart": "%d"}}}}}`, w.revisions))
	}
	w.mirror()
}

func (w *walk) kill() {
	a, choice := w.anyApp(), w.random.IntN(2)
	a.floor = 0
	if a.uptake == onRestart && !w.isHeldUp(a) {
		a.started = a.newest
	}
	killed := map[namespace]string{}
	for _, ns := range []namespace{w.ours, w.twin} {
		pods := podsOf(a, ns.pods())
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return isReady(&pod) })
		if i < 0 {
			continue
		}
		statuses := pods[i].Status.ContainerStatuses
		victim := statuses[choice%len(statuses)]
		w.note("  kill %s of %s/%s", victim.Name, ns.name, pods[i].Name)
		harness.Check(w, kube.KillContainer(victim.ContainerID))
		killed[ns] = victim.ContainerID
	}
	for ns, id := range killed {
		ns.await("the kubelet to see the kill", func() bool {
			return !slices.ContainsFunc(ns.pods(), func(pod corev1.Pod) bool {
				return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
					return s.ContainerID == id && s.State.Running != nil
				})
			})
		})
	}
}

// duringOutage takes the next steps. An outage is short, since controllers and the kubelet back off for as long as it has lasted.
func (w *walk) duringOutage() {
	for range 1 + w.random.IntN(2) {
		w.takeStep()
	}
}

func (w *walk) withoutWebhook() {
	w.webhook.Kill()
	w.webhook = nil
	w.rollOut(w.someApps()...)
	w.settle()
	w.duringOutage()
	w.startWebhook()
}

// startWebhook does nothing if the webhook is up.
func (w *walk) startWebhook() {
	if w.webhook != nil {
		return
	}
	w.note("the webhook is up")
	var err error
	w.webhook, err = startServer(w.webhookPort)
	harness.Check(w, err)
}

func (w *walk) withoutGoogle() {
	w.google.SetFault(func(context.Context, string) error { return status.Error(codes.Unavailable, "down") })
	w.googleDown = true
	w.mirror()
	w.rollOut(w.anyApp())
	w.settle()
	w.duringOutage()

	w.note("Google is up")
	w.google.SetFault(nil)
	w.googleDown = false
	w.mirror()
}

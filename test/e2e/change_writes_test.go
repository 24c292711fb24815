//go:build e2e

package e2e

import (
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/test/internal/harness"
)

func (w *walk) runHelm(args ...string) (string, error) {
	apps := podtest.Object{}
	for _, a := range w.apps {
		apps[a.name] = podtest.Object{"password": a.password, "annotations": a.annotations}
	}
	programs := podtest.Object{
		"nats": harness.Tool(natsTool, "nats-server"), "nginx": nginxProgram, "redis": harness.Tool(redisTool, "redis-server"),
	}
	values := podtest.Object{"apps": apps, "image": w.image, "journal": w.journal, "hostPaths": hostPaths(), "programs": programs}
	return w.helm.Run(values, append(args, "shop", "testdata/change", "--namespace="+w.ours.name)...)
}

func (w *walk) helmUpgrade() error {
	w.note("  helm upgrade")
	_, err := w.runHelm("upgrade", "--install", "--take-ownership", "--force-conflicts")
	return err
}

// apply sends one of the app's two documents with kubectl.
func (w *walk) apply(a *app, kind string) {
	w.followingAdvice(func() error { return w.tryApply(a, kind) })
}

func (w *walk) tryApply(a *app, kind string) error {
	w.note("  apply %s %s", kind, a)
	rendered, err := w.runHelm("template", "--show-only=templates/"+a.name+".yaml")
	harness.Check(w, err)
	documents := strings.Split(rendered, "\n---\n")
	i := slices.IndexFunc(documents, func(document string) bool { return strings.Contains(document, "\nkind: "+kind+"\n") })
	_, err = w.ours.try(documents[i], "apply", "--server-side", "--force-conflicts", "--field-manager=helm", "-f", "-")
	return err
}

func (w *walk) remove(a *app, kinds ...string) {
	w.note("  delete %s of %s", strings.Join(kinds, " and "), a)
	w.ours.kubectl("delete", strings.Join(kinds, ","), a.name)
	w.mirror()
}

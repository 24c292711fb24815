//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/register"
	"github.com/keyferry/keyferry/internal/testing/fakegoogle"
	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

// shortWalks is the default of E2E_WALKS, a list of SEED:STEPS. The first begins with a running release, and the second with the label.
const shortWalks = "1:12,3:3"

// TestPromisesHoldThroughChange takes a namespace through random steps, beside a twin that has the secrets in place of the references.
// No app may ever get a reference's text. While the webhook is up, no workload may have fewer working replicas than its twin.
func TestPromisesHoldThroughChange(t *testing.T) {
	t.Parallel()
	entries := cmp.Or(os.Getenv("E2E_WALKS"), shortWalks)
	for i, entry := range strings.Split(entries, ",") {
		var seed uint64
		var length int
		if _, err := fmt.Sscanf(entry, "%d:%d", &seed, &length); err != nil {
			t.Fatalf("E2E_WALKS has %q; want SEED:STEPS", entry)
		}
		t.Run(entry, func(t *testing.T) {
			t.Parallel()
			w := newWalk(t, seed)
			defer w.describeFailure()
			w.install()
			for w.taken < length {
				w.takeStep()
			}
			if entries == shortWalks && i == 0 {
				w.wantEveryKind()
			}
		})
	}
}

// A Pod that is not copied waits for its Secret, and the Secret is denied for that Pod. The advice must lead out of that.
func TestAdviceWorksForAPodThatCameFirst(t *testing.T) {
	t.Parallel()
	w := newWalk(t, 0)
	defer w.describeFailure()
	private := w.apps[slices.IndexFunc(w.apps, func(a *app) bool { return a.name == "redis-private" })]
	w.label()
	w.newPassword(private, true)
	w.apply(private, "Deployment")
	w.settle()
	w.apply(private, "Secret")
	w.settle()
	harness.Contains(t, strings.Join(w.history, "\n"), string(diag.VolumeNotCopied))
}

// A walk is one seed's run. It has a webhook and a Google of its own, since it takes them down.
type walk struct {
	*testing.T
	seed       uint64
	random     *rand.Rand
	ours, twin namespace
	apps       []*app
	helm       harness.Helm
	image      string
	// journal is a directory in which each Pod records all that its containers are given.
	journal string

	webhookPort string
	webhook     *harness.Process // nil while it is down
	google      *fakegoogle.Server
	googleDown  bool
	// earlierCalls is how many calls Google had before this step.
	earlierCalls int

	passwords int              // how many have been made
	secrets   map[string][]int // each reference's versions
	revisions int
	deck      []step
	taken     int

	began   time.Time
	history []string
}

var walks atomic.Int32

func newWalk(t *testing.T, seed uint64) *walk {
	via := route(fmt.Sprint("walk-", walks.Add(1)))
	w := &walk{
		T: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), apps: newApps(), secrets: map[string][]int{}, began: time.Now(),
		helm:  harness.Helm{Tool: harness.Helm4, Home: t.TempDir(), Kubeconfig: kube.Kubeconfig},
		image: fmt.Sprint(registryHost, "/", via, ":test"), journal: t.TempDir(), webhookPort: harness.FreePort(),
	}
	for _, a := range w.apps {
		a.resetTemplate()
	}
	harness.Check(t, os.Chmod(w.journal, 0o777))

	var err error
	w.google, err = fakegoogle.Start(cluster.NodeIP())
	harness.Check(t, err)
	t.Cleanup(w.google.Close)
	pushAppFor(t, w.image, w.google)

	w.startWebhook()
	t.Cleanup(func() {
		if w.webhook != nil {
			w.webhook.Kill()
		}
	})
	harness.Check(t, registerURL(via, "https://127.0.0.1:"+w.webhookPort))
	w.ours, w.twin = newNamespace(t, via, nil), newNamespace(t, viaNothing, nil)
	w.ours.awaitRegistration()
	w.ours.addGuard(via)
	return w
}

// addGuard gives a route the guard, and returns once that denies. The policies that were applied before it then do too.
func (ns namespace) addGuard(via route) {
	ns.Helper()
	guard := strings.ReplaceAll(string(harness.ReadFile(ns, "deploy/guard.yaml")), register.UnresolvedPolicy, register.Name+"-guard")
	for document := range strings.SplitSeq(guard, "\n---\n") {
		object, err := forRoute(via, []byte(document))
		harness.Check(ns, err)
		if object != nil {
			ns.apply(string(object))
		}
	}
	ns.await("the guard", func() bool {
		_, err := ns.try("", "create", "secret", "generic", "db", "--from-literal=DB=sm://p/s", "--dry-run=server")
		return strings.Contains(fmt.Sprint(err), string(diag.NamespaceNotLabelled))
	})
}

// wantEveryKind keeps a change to the steps from leaving the short walk without one of them, or without a kind of advice.
func (w *walk) wantEveryKind() {
	history := strings.Join(w.history, "\n")
	harness.Contains(w, history, string(diag.NamespaceNotLabelled), string(diag.PodNeedsRestart), string(diag.VolumeNotCopied))
	for _, s := range steps() {
		harness.Contains(w, history, ": "+s.name)
	}
}

// takeStep deals the steps like cards, so that each kind comes once in a round. During an outage, it passes over those that must wait.
func (w *walk) takeStep() {
	fits := func(s step) bool { return !s.needsAllUp || w.webhook != nil && !w.googleDown }
	if !slices.ContainsFunc(w.deck, fits) {
		w.deck = append(w.deck, shuffled(w.random, steps())...)
	}
	i := slices.IndexFunc(w.deck, fits)
	drawn := w.deck[i]
	w.deck = slices.Delete(w.deck, i, i+1)

	w.taken++
	w.earlierCalls = len(w.google.Calls())
	w.note("step %d: %s", w.taken, drawn.name)
	drawn.take(w)
	w.settle()
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// note logs at once, so that a walk that times out has still shown its steps.
func (w *walk) note(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	w.history = append(w.history, line)
	fmt.Fprintf(w.Output(), "seed %d, %3.0f s: %s\n", w.seed, time.Since(w.began).Seconds(), line)
}

// describeFailure shows both namespaces, and what the runners have said.
func (w *walk) describeFailure() {
	if !w.Failed() {
		return
	}
	for _, ns := range []namespace{w.ours, w.twin} {
		pods, _ := ns.try("", "get", "pods")
		warnings, _ := ns.try("", "events", "--types=Warning")
		w.Logf("namespace %s:\n%s%s", ns.name, pods, warnings)
	}
	logs, _ := w.ours.try("", "logs", "--selector=app", "--all-containers", "--prefix", "--tail=-1", "--ignore-errors")
	for line := range strings.Lines(logs) {
		if strings.Contains(line, "] keyferry: ") || strings.Contains(line, "] - ") {
			w.Log(strings.TrimSpace(line))
		}
	}
}

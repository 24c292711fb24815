package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/stale"
)

func newStale() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stale",
		Short: "List the workloads that started before a secret's current version, and roll them",
		Long: `Find the references of running Pods, in them and in their Secrets and ConfigMaps, and ask Google
when each secret's current version was made. No secret's value is read. Files that keyferry/refresh
follows are left out.

It exits with 1 if anything is stale, or if Google does not answer for a secret. With --restart,
what it has rolled or is still rolling does not count.`,
		Example: `  keyferry stale -n shop
  keyferry stale -A --restart`,
		Args: cobra.NoArgs,
	}
	findCluster, show := addCluster(cmd), addOutput(cmd)
	cmd.Flag("namespace").Usage = "the namespaces, with commas between them (default the context's)"
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "look in every namespace")
	restart := cmd.Flags().Bool("restart", false,
		"roll the stale Deployments, StatefulSets, DaemonSets and Argo Rollouts, as kubectl rollout restart does")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, namespace, err := findCluster()
		if err != nil {
			return err
		}
		namespaces := strings.Split(namespace, ",")
		if *everywhere {
			namespaces = []string{""}
		} else if slices.Contains(namespaces, "") { // it would stand for all
			return errors.New("--namespace: a name in the list is empty")
		}
		injection, err := inject.ReadOptions(os.Getenv)
		if err != nil {
			return err
		}
		report, err := stale.Find(cmd.Context(), cluster, stale.Options{Namespaces: namespaces, Restart: *restart, Injection: injection})
		if report == nil {
			return err
		}
		return cmp.Or(err, show(staleReport{report}))
	}
	return cmd
}

type staleReport struct{ *stale.Report }

func (r staleReport) String() string {
	var b strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "%-10s%s\n", label, diag.Printable(fmt.Sprintf(format, args...)))
	}
	for _, w := range r.Workloads {
		line(cmp.Or(w.State, "unknown"), "%s", w)
		for _, s := range w.Stale {
			line("", "%s: version %s is from %s, and %d Pod(s) started before that",
				s.Reference, s.Version, s.Created.UTC().Format(time.RFC3339), len(s.Pods))
		}
		for _, d := range w.Unknown {
			line("", "%s cannot be judged: %s", cmp.Or(d.Reference, "one secret"), d.Reason)
		}
		if w.Obstacle != "" {
			line("", "it cannot be restarted: %s", w.Obstacle)
		}
	}
	if len(r.Workloads) == 0 {
		b.WriteString("Nothing is stale.\n")
	}
	if len(r.Unseen) > 0 {
		fmt.Fprintf(&b, "You may not list %s, so references in those were not seen.\n", strings.Join(r.Unseen, " or "))
	}
	return b.String()
}

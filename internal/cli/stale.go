package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keyferry/keyferry/internal/kube"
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
		config, namespace, err := findCluster()
		if err != nil {
			return err
		}
		namespaces := strings.Split(namespace, ",")
		if *everywhere {
			namespaces = []string{""}
		} else if slices.Contains(namespaces, "") { // it would stand for all
			return errors.New("--namespace: a name in the list is empty")
		}
		cluster, err := kube.New(config)
		if err != nil {
			return err
		}
		report, err := stale.Find(cmd.Context(), cluster, stale.Options{Namespaces: namespaces, Restart: *restart})
		if report == nil {
			return err
		}
		return cmp.Or(err, show(report))
	}
	return cmd
}

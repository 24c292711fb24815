package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/google"
	"github.com/keyferry/keyferry/internal/store/stores"
	"github.com/keyferry/keyferry/internal/sync"
)

func newSync() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Write real Secrets, for what is read through the API",
		Long: `For each Secret of one namespace that has the annotation keyferry/sync: NAME, resolve the
references in its keys and write the result to the Secret NAME. It writes only a Secret that it
has made, and only when that differs. A source that fails gets an Event, and its Secret stays as it was.

It reads secrets as the runner does, with the same settings, such as KEYFERRY_SECRETS_DIR.
Without --watch, it exits with 1 if any source has failed.`,
		Example: `  keyferry sync -n shop --dry-run
  keyferry sync -n shop --watch --interval 10m`,
		Args: cobra.NoArgs,
	}
	findCluster, show, flags := addCluster(cmd), addOutput(cmd), cmd.Flags()
	dryRun := flags.Bool("dry-run", false, "read the secrets and try each write, but change nothing")
	watch := flags.Bool("watch", false, "keep running, and act on each change of a source or its Secret")
	interval := flags.Duration("interval", 10*time.Minute, "with --watch, how often to read the versions again")
	metricsAddress := flags.String("metrics-address", "", "with --watch, serve /metrics at this `address`, such as :9090")
	cmd.MarkFlagsMutuallyExclusive("watch", "dry-run")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case !*watch && (flags.Changed("interval") || *metricsAddress != ""):
			return errors.New("--interval and --metrics-address are for --watch")
		case *interval < contract.MinRefresh:
			return fmt.Errorf("--interval: it must be at least %s", contract.MinRefresh)
		}
		cluster, namespace, err := findCluster()
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		var s sync.Syncer
		if s.Cluster, err = sync.NewCluster(cluster, namespace); err != nil {
			return err
		}
		s.Cluster.DryRun = *dryRun
		if s.Retrier, err = stores.Connect(os.Getenv, google.Caller{Account: s.Cluster.Account(ctx)}); err != nil {
			return err
		}
		if !*watch {
			report, err := s.Once(ctx)
			if err != nil {
				return err
			}
			return show(syncReport{report, namespace})
		}

		if os.Getenv(contract.TimeoutVariable) == "" {
			s.Retrier.Timeout = 10 * time.Second // a pass waits for its slowest read, and the queue tries that again
		}
		watcher := sync.NewWatcher(&s, *interval, func(r *sync.Result) { printResult(cmd, r) })
		if *metricsAddress != "" {
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *metricsAddress)
			if err != nil {
				return fmt.Errorf("--metrics-address: %w", err)
			}
			routes := http.NewServeMux()
			routes.Handle("GET /metrics", watcher)
			server := &http.Server{Handler: routes, ReadHeaderTimeout: 5 * time.Second}
			defer server.Close()
			go server.Serve(listener) //nolint:errcheck // it ends at Close
		}
		return watcher.Run(ctx)
	}
	return cmd
}

// printResult gives each result of a watch a line of its own in JSON, as a log collector wants it.
func printResult(cmd *cobra.Command, r *sync.Result) {
	if cmd.Flag("output").Value.String() == "json" {
		// A log that cannot be written is no reason to stop.
		_ = json.NewEncoder(cmd.OutOrStdout()).Encode(r) //nolint:gosec // Secret is a name
	} else {
		fmt.Fprint(cmd.OutOrStdout(), describeResult(r))
	}
}

func describeResult(r *sync.Result) string {
	text := fmt.Sprintf("%-10s%s\n", r.State, diag.Printable("Secret/"+r.Secret+", from "+r.Source))
	for _, p := range r.Problems {
		for line := range strings.SplitSeq(diag.Diagnostic{Code: p.Code, Cause: p.Problem, Fix: p.Fix}.Message(), "\n") {
			text += fmt.Sprintf("%-10s%s\n", "", diag.Printable(line))
		}
	}
	return text
}

type syncReport struct {
	*sync.Report
	namespace string
}

func (r syncReport) String() string {
	var b strings.Builder
	for _, result := range r.Sources {
		b.WriteString(describeResult(result))
	}
	if len(r.Sources) == 0 {
		b.WriteString("No Secret in namespace " + diag.Printable(r.namespace) + " has the annotation keyferry/sync.\n")
	}
	if r.DryRun {
		b.WriteString("This was a dry run: nothing has changed.\n")
	}
	return b.String()
}

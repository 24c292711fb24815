package cli

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keyferry/keyferry/internal/kube"
)

// requestTimeout outlasts two webhooks at their longest, so that we get the API server's reason.
const requestTimeout = 70 * time.Second

// addCluster adds kubectl's flags. The function that it returns finds the cluster as kubectl does, also from inside a Pod.
func addCluster(cmd *cobra.Command) func() (cluster kube.Client, namespace string, err error) {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	flags := cmd.Flags()
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "",
		"the kubeconfig `file` (default $KUBECONFIG, else ~/.kube/config); kubectl's other connection flags, such as --server, work too")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.CurrentContext.Description = "the kubeconfig's context (default its current one)"
	names.AuthOverrideFlags.Impersonate.Description = "the `user` to act as"
	names.ContextOverrideFlags.Namespace.Description = "the namespace (default the context's)"
	connection := pflag.NewFlagSet("", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(overrides, connection, names)
	usual := []string{clientcmd.FlagContext, clientcmd.FlagImpersonate, clientcmd.FlagNamespace}
	connection.VisitAll(func(f *pflag.Flag) { f.Hidden = !slices.Contains(usual, f.Name) }) // the rest would bury the command's own
	flags.AddFlagSet(connection)

	return func() (cluster kube.Client, namespace string, err error) {
		kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
		config, err := kubeconfig.ClientConfig()
		if clientcmd.IsEmptyConfig(err) {
			return cluster, "", errors.New("there is no kubeconfig; set KUBECONFIG or give --kubeconfig")
		} else if err != nil {
			return cluster, "", err
		}
		config.Timeout = cmp.Or(config.Timeout, requestTimeout)
		namespace, _, namespaceErr := kubeconfig.Namespace()
		cluster, err = kube.New(config)
		return cluster, namespace, cmp.Or(namespaceErr, err)
	}
}

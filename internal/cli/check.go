package cli

import (
	"github.com/spf13/cobra"

	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/register"
	"github.com/keyferry/keyferry/internal/store/catalog"
)

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check -f FILE",
		Short: "Trace every reference in manifests to the container that will resolve it",
		Long: `Find every reference in the manifests, Secrets and ConfigMaps included. For each variable,
argument and file that it reaches, say whether the app gets the secret, and if not, what to add.
Pods from kubectl get are judged as they run. Then print the IAM grants that are needed.

Without --live it works offline. It prints none of a Secret's other values. To predict the webhook,
it reads the same settings, such as KEYFERRY_REGISTRIES and KEYFERRY_PIPELINE_LABELS.`,
		Example: `  helm template shop ./chart | keyferry check -n shop --wrap auto -f -
  kubectl get pods,secrets,configmaps,serviceaccounts -A -o yaml | keyferry check -f -`,
	}
	var o analyze.Options
	in, show := addInput(cmd), addOutput(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.OptIn, "opt-in", false, "the webhook is registered with --opt-in")
	flags.BoolVar(&o.AllowSkipped, "allow-skipped", false, "a reference in a container under keyferry/skip is no fault")
	flags.StringVar(&o.Project, "project", "", "the `ID` of the cluster's project, for the grants")
	flags.StringVar(&o.ProjectNumber, "project-number", "", "the `number` of the cluster's project, for the grants")
	kubeVersion := flags.String("kube-version", "", "the cluster's `version`; before 1.30, a volume that is not copied needs an annotation")
	live := flags.Bool("live", false,
		"ask Google, with your own credentials, whether each secret exists, is enabled and is granted; no value is read")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		documents, err := in.read(cmd)
		if err != nil {
			return err
		}
		if o.Lookups, o.Injection, err = webhookSettings(); err != nil {
			return err
		}
		minor, err := register.ParseMinor(*kubeVersion)
		if err != nil {
			return err
		}
		o.Namespace, o.Auto, o.HasPolicies = in.namespace, in.auto(), minor >= register.SincePolicies
		var google *catalog.Catalog
		if *live {
			if google, err = catalog.New(cmd.Context()); err != nil {
				return err
			}
		}
		a, err := analyze.New(objects.In(documents), o)
		if err != nil {
			return err
		}
		return show(checkReport{a.Check(cmd.Context(), google)})
	}
	return cmd
}

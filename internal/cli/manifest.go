package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/keyferry/keyferry/internal/register"
)

func newManifest() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "manifest (--url URL | --service NAMESPACE/NAME)",
		Short: "Print the configurations that register the webhook",
		Long: `Print the mutating and the validating webhook configuration, both named keyferry.
It asks no cluster; keyferry install does, and applies what suits it.

Only Pods that need Keyferry are sent to it, and those are refused while it is
down. kube-system, kube-public and kube-node-lease are always left out.

Admission policies follow, which deny the references that the webhook cannot see. The guard is those
for namespaces without the label keyferry/wrap=auto. They need Kubernetes 1.30, so give --kube-version
for an older cluster. Without --delivery, the webhook's KEYFERRY_DELIVERY decides.`,
		Example: `  keyferry manifest --url https://keyferry-123.europe-west1.run.app/TOKEN | kubectl apply -f -
  keyferry manifest --service keyferry/keyferry --ca-bundle ca.pem --kube-version 1.25`,
		Args: cobra.NoArgs,
	}
	readOptions := addRegistration(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o, err := readOptions()
		if err != nil {
			return err
		}
		r, err := register.New(o)
		if err != nil {
			return err
		}
		for _, note := range r.Notes {
			cmd.PrintErrln("note:", note)
		}
		return printRegistration(cmd, r)
	}
	return cmd
}

func printRegistration(cmd *cobra.Command, r *register.Registration) error {
	text, err := r.YAML()
	if err != nil {
		return err
	}
	_, err = cmd.OutOrStdout().Write(text)
	return err
}

// addRegistration adds the flags that manifest and install share, and returns the function that reads them.
func addRegistration(cmd *cobra.Command) func() (register.Options, error) {
	var o register.Options
	var caFile string
	guard := &choice{allowed: []string{register.GuardWarn, register.GuardDeny, register.GuardOff}}
	flags := cmd.Flags()
	flags.StringVar(&o.URL, "url", "", "the webhook's https `URL`, ending in one of its KEYFERRY_TOKENS if it has any")
	flags.StringVar(&o.Service, "service", "", "the webhook's Service in the cluster, as `NAMESPACE/NAME`; that namespace is left out")
	flags.StringVar(&caFile, "ca-bundle", "",
		"a PEM `file` of the CA that signed the webhook's certificate; not needed on Cloud Run or for a function")
	flags.BoolVar(&o.OptIn, "opt-in", false, "send only Pods labelled keyferry/inject=true")
	flags.Var(guard, "guard",
		"what a Secret or a ConfigMap gets if its namespace will not resolve its references (default deny, from Kubernetes 1.30)")
	flags.StringVar((*string)(&o.Delivery), "delivery", "", "how Pods get the runner, `init|image-volume`")
	flags.StringSliceVar(&o.ExcludeNamespaces, "exclude-namespace", nil, "a `namespace` to leave out; may be repeated")
	flags.StringVar(&o.KubeVersion, "kube-version", "", "the cluster's `version`, such as 1.21")
	flags.StringSliceVar(&o.ReviewVersions, "review-versions", nil,
		"the AdmissionReview `versions` to ask for, in order (default v1,v1beta1)")

	return func() (_ register.Options, err error) {
		if caFile != "" {
			if o.CABundle, err = os.ReadFile(caFile); err != nil { //nolint:gosec // the user's own choice
				return o, fmt.Errorf("--ca-bundle: %w", err)
			}
		}
		o.Guard = guard.value
		return o, nil
	}
}

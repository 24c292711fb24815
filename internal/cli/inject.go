package cli

import (
	"errors"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"

	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/image"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/offline"
)

func newInject() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inject --runner-image IMAGE -f FILE",
		Short: "Apply the webhook's mutation to manifests, offline",
		Long: `Wrap the containers of Pods and workloads as the webhook would, and print the
manifests: for a preview, for Helm's post-renderer, or for a cluster without webhooks.

Other documents pass through as they are. A changed YAML document keeps its comments,
its order and its values. If anything fails, nothing is printed.

A container with no command is looked up in its registry, with your Docker credentials.
Its image is then pinned to the digest that was read, except in a custom resource.
The webhook's settings, such as KEYFERRY_MIRRORS and KEYFERRY_PIN_IMAGES, apply if they are set.`,
		Example: `  keyferry inject --runner-image "$IMAGE" --diff -f deployment.yaml
  helm template shop ./chart | keyferry inject --runner-image "$IMAGE" --annotate -f - | kubectl apply -f -`,
	}
	in := addInput(cmd)
	runnerImage := cmd.Flags().String("runner-image", os.Getenv("KEYFERRY_RUNNER_IMAGE"),
		"the Keyferry `image`, as in the webhook's KEYFERRY_RUNNER_IMAGE, which is the default")
	annotate := cmd.Flags().Bool("annotate", false,
		"add keyferry/wrap and keyferry/files where the input's Secrets and ConfigMaps have references, and keyferry/env to pipelines")
	diff := cmd.Flags().Bool("diff", false, "print what would change, not the manifests")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := name.ParseReference(*runnerImage); err != nil {
			return errors.New("--runner-image must name the image that holds /keyferry-runner")
		}
		policy, options, err := webhookSettings()
		if err != nil {
			return err
		}
		policy.Workstation = true
		documents, err := in.read(cmd)
		if err != nil {
			return err
		}
		// A Namespace with the label shows that the cluster has Keyferry, and so its policies. --wrap does not.
		cluster := analyze.Options{Namespace: in.namespace, Auto: in.auto(), HasPolicies: !in.auto(), Lookups: policy, Injection: options}
		result, err := offline.Inject(cmd.Context(), documents, offline.Options{
			Injector: &inject.Injector{RunnerImage: *runnerImage, Images: image.New(policy)},
			Cluster:  cluster, Annotate: *annotate, Diff: *diff,
		})
		for _, problem := range result.Problems {
			line := diag.Printable(problem.Object.Errorf("%w", problem.Diagnostic).Error())
			if problem.Severity != diag.Error {
				line = "warning: " + line
			}
			cmd.PrintErrln(line)
		}
		if err == nil && result.Failed() {
			err = errFaults
		}
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(result.Output)
		return err
	}
	return cmd
}

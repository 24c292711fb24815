package runner

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/fakegoogle"
)

func TestEachDenialGetsItsOwnFix(t *testing.T) {
	const grant = "add-iam-policy-binding"
	for ref, service := range map[string]string{"sm://p/s": "secretmanager", "pm://p/s": "parametermanager", "berglas://b/s": "storage"} {
		for _, k := range []struct {
			reason string
			mode   fakegoogle.Mode
			want   []string
		}{
			{fakegoogle.IAMDenied, fakegoogle.Answering, []string{"[secret-denied]", grant, "about 2 minutes"}},
			{fakegoogle.IAMDenied, fakegoogle.Node, []string{"[node-identity]", "--workload-metadata=GKE_METADATA"}},
			{fakegoogle.IAMDenied, fakegoogle.NodeWithFullScopes, []string{"[node-identity]", "every Pod on the node"}},
			{fakegoogle.ServiceDisabled, fakegoogle.Answering,
				[]string{"[api-disabled]", "gcloud services enable " + service + ".googleapis.com --project="}},
			{fakegoogle.BillingDisabled, fakegoogle.Answering, []string{"[billing-disabled]", "gcloud billing projects link"}},
			{fakegoogle.PerimeterViolated, fakegoogle.Answering,
				[]string{"[perimeter-denied]", "vpcServiceControlsUniqueIdentifier: 8e042d53"}},
			{"A_LATER_REASON", fakegoogle.Answering, []string{"[store-refused]"}},
		} {
			t.Run(service+k.want[0], func(t *testing.T) {
				c := newContainer(t, "DB="+ref)
				c.google.SetMetadataMode(k.mode)
				c.google.SetFault(func(context.Context, string) error { return fakegoogle.Denial(k.reason) })
				said := c.start().wantRefusal(exitCannotResolve, k.want...)
				if strings.Contains(said, grant) != slices.Contains(k.want, grant) || strings.Contains(said, fakegoogle.NodeAccount) {
					t.Error(said)
				}
			})
		}
	}
}

func TestOptionalWithGrantsOnSingleSecrets(t *testing.T) {
	c := newContainer(t, "FLAG=sm://p/flag?optional=true")
	c.google.GrantSingleSecrets()
	c.start().wantRefusal(exitCannotResolve, "optional=true cannot apply", "create the secret with no version")
	c.google.Set("p/flag")
	c.start().wantEnv(map[string]string{"FLAG": unset})
}

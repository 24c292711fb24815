//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"

	"github.com/keyferry/keyferry/test/internal/harness"
)

// A route is the webhook that a namespace's Pods go through. It is the value of the namespace's label "via".
type route string

const (
	viaNothing  route = "nothing"
	viaServer   route = "server"
	viaFunction route = "function"
)

func register(via route, url string) error {
	_, err := kube.Kubectl(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: keyferry.example.com
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods, pods/ephemeralcontainers], operations: [CREATE, UPDATE]}]
  namespaceSelector: {matchLabels: {via: %[1]s}}
  sideEffects: NoneOnDryRun
  admissionReviewVersions: [v1]
- name: auto.keyferry.example.com
  clientConfig: {url: "%[2]s/auto/mutate", caBundle: %[3]s}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  namespaceSelector: {matchLabels: {via: %[1]s, keyferry/wrap: auto}}
  sideEffects: None
  admissionReviewVersions: [v1]
`, via, url, base64.StdEncoding.EncodeToString(harness.Cert.PEM)), "apply", "-f", "-")
	return err
}

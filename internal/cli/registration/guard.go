package registration

import (
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
)

// The values of --guard.
const (
	GuardOff  = "off"
	GuardWarn = "warn"
	GuardDeny = "deny"
)

// The names of the guard's policies, and of their bindings.
const (
	// UnresolvedPolicy finds references in a namespace that is not labelled keyferry/wrap: auto.
	UnresolvedPolicy = Name + "-unresolved"
	// EmbeddedPolicy warns of bare references inside longer values, in a namespace that is.
	EmbeddedPolicy = Name + "-embedded"
)

// UnguardedSecretTypes are those whose data no container is meant to resolve. Helm's holds a copy of the chart's values.
var UnguardedSecretTypes = []string{"helm.sh/release.v1", string(corev1.SecretTypeServiceAccountToken)}

// A Policy is one of the guard's. It runs in the API server, so no Secret leaves the cluster, and it works while the webhook is down.
type Policy struct {
	registrationv1.ValidatingAdmissionPolicy
	Binding registrationv1.ValidatingAdmissionPolicyBinding
}

var guardActions = map[string]registrationv1.ValidationAction{GuardWarn: registrationv1.Warn, GuardDeny: registrationv1.Deny}

func (b builder) guard() []Policy {
	action, on := guardActions[b.Guard]
	if !on {
		return nil
	}
	unresolved := diag.Errorf(diag.NamespaceNotLabelled, "has a reference, which an app would get as text").
		WithFix("label the namespace %s=%s, or if its Pods select themselves, annotate it with %s: %q",
			contract.WrapKey, contract.Auto, contract.GuardKey, contract.GuardOff)
	embedded := diag.Warningf(diag.ReferenceEmbedded, "has a bare reference inside a longer value").
		WithFix("for a mounted file, list its volume in the Pod annotation %s; for a variable, write it as $(sm://PROJECT/SECRET)",
			contract.FilesAnnotation)
	return []Policy{
		newPolicy(UnresolvedPolicy, action, b.guardSpec(notAuto, anyReference, unresolved.Message())),
		newPolicy(EmbeddedPolicy, registrationv1.Warn, b.guardSpec(isAuto, embeddedReference, embedded.Message())),
	}
}

func newPolicy(name string, action registrationv1.ValidationAction, spec registrationv1.ValidatingAdmissionPolicySpec) (p Policy) {
	p.TypeMeta, p.ObjectMeta = meta("ValidatingAdmissionPolicy", name)
	p.Spec = spec
	p.Binding.TypeMeta, p.Binding.ObjectMeta = meta("ValidatingAdmissionPolicyBinding", name)
	p.Binding.Spec.PolicyName, p.Binding.Spec.ValidationActions = name, []registrationv1.ValidationAction{action}
	return p
}

// whichKeys is the start of a message, such as "key password of Secret redis".
const whichKeys = `(size(variables.keys) == 0 ? 'a key' : 'key ' + variables.keys.map(key, string(key)).join(', ')) +
' of ' + request.kind.kind + ' ' + object.metadata.name`

func (b builder) guardSpec(namespaces requirement, s scan, problem string) registrationv1.ValidatingAdmissionPolicySpec {
	variables, nothingFound := s.expressions()
	writes := rule("", "v1", []string{"configmaps", "secrets"}, registrationv1.Create, registrationv1.Update)
	return registrationv1.ValidatingAdmissionPolicySpec{
		// An object that is too costly to scan is let through: the guard must never block one that has no reference.
		FailurePolicy: new(registrationv1.Ignore),
		MatchConstraints: &registrationv1.MatchResources{
			MatchPolicy:       new(registrationv1.Equivalent),
			ObjectSelector:    &metav1.LabelSelector{},
			NamespaceSelector: b.namespaces(namespaces, notIn(contract.GuardKey, contract.GuardOff)),
			ResourceRules:     []registrationv1.NamedRuleWithOperations{{RuleWithOperations: writes}},
		},
		MatchConditions: guardConditions(),
		Variables:       variables,
		Validations: []registrationv1.Validation{{
			Expression:        nothingFound,
			MessageExpression: whichKeys + " +\n' " + problem + "'",
			Message:           "a key " + problem,
			Reason:            new(metav1.StatusReasonForbidden),
		}},
	}
}

func celList(items []string) string { return "['" + strings.Join(items, "', '") + "']" }

func guardConditions() []registrationv1.MatchCondition {
	const changed = "(has(dyn(object).%[1]s) ? dyn(object).%[1]s : {}) != (has(dyn(oldObject).%[1]s) ? dyn(oldObject).%[1]s : {})"
	dataChanged := fmt.Sprintf(changed, "data") + " ||\n" + fmt.Sprintf(changed, "binaryData")
	// Argo Workflows moves a long template, outsiders' text included, to a ConfigMap that has no other keys.
	notEngine := "request.kind.kind != 'ConfigMap' || has(dyn(object).binaryData) || !has(object.data) ||\n" +
		"dyn(object.data).exists(key, !(key in " + celList(contract.EngineVariables) + "))"
	return []registrationv1.MatchCondition{
		{Name: "not-exempt", Expression: "!(" + hasEntry("object.metadata.annotations", contract.GuardKey, contract.GuardOff) + ")"},
		{Name: "for-containers", Expression: "!has(dyn(object).type) || !(dyn(object).type in " + celList(UnguardedSecretTypes) + ")"},
		{Name: "not-engine-data", Expression: notEngine},
		{Name: "data-changed", Expression: "request.operation == 'CREATE' ||\n" + dataChanged},
	}
}

package register

import (
	"cmp"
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

// UnresolvedPolicy is the name of the guard's policy and its binding. It finds references where no label says to resolve them.
const UnresolvedPolicy = Name + "-unresolved"

// UnguardedSecretTypes are those whose data no container is meant to resolve. Helm's holds a copy of the chart's values.
var UnguardedSecretTypes = []string{"helm.sh/release.v1", string(corev1.SecretTypeServiceAccountToken)}

// A Policy is the guard. It runs in the API server, so no Secret leaves the cluster, and it works while the webhook is down.
type Policy struct {
	registrationv1.ValidatingAdmissionPolicy
	Binding registrationv1.ValidatingAdmissionPolicyBinding
}

var guardActions = map[string]registrationv1.ValidationAction{GuardWarn: registrationv1.Warn, GuardDeny: registrationv1.Deny}

func (b builder) guard() []Policy {
	action, on := guardActions[cmp.Or(b.Guard, GuardDeny)]
	if !on || b.minor < SincePolicies {
		return nil
	}
	var p Policy
	p.TypeMeta, p.ObjectMeta = meta(ValidatingPolicyKind, UnresolvedPolicy)
	p.Spec = b.guardSpec()
	p.Binding.TypeMeta, p.Binding.ObjectMeta = meta(ValidatingPolicyKind+Binding, UnresolvedPolicy)
	p.Binding.Spec.PolicyName, p.Binding.Spec.ValidationActions = UnresolvedPolicy, []registrationv1.ValidationAction{action}
	return []Policy{p}
}

// whichKeys is the start of a message, such as "key password of Secret redis".
const whichKeys = `(size(variables.keys) == 0 ? 'a key' : 'key ' + variables.keys.map(key, string(key)).join(', ')) +
' of ' + request.kind.kind + ' ' + object.metadata.name`

func (b builder) guardSpec() registrationv1.ValidatingAdmissionPolicySpec {
	problem := diag.Errorf(diag.NamespaceNotLabelled, "has a reference, which an app would get as text").
		WithFix("label the namespace %s=%s, or if its Pods select themselves, annotate it with %s: %q",
			contract.WrapKey, contract.Auto, contract.GuardKey, contract.GuardOff).Message()
	const changed = "(has(dyn(object).%[1]s) ? dyn(object).%[1]s : {}) != (has(dyn(oldObject).%[1]s) ? dyn(oldObject).%[1]s : {})"
	dataChanged := "request.operation == 'CREATE' ||\n" + fmt.Sprintf(changed, "data") + " ||\n" + fmt.Sprintf(changed, "binaryData")
	notExempt := "!(" + hasEntry(annotations, contract.GuardKey, contract.GuardOff) + ")"
	s := newScan()
	isMoreThanTalk := s.addSecondLook()
	s.addKeys()
	return registrationv1.ValidatingAdmissionPolicySpec{
		// An object that is too costly to scan is let through: the guard must never block one that has no reference.
		FailurePolicy: new(registrationv1.Ignore),
		MatchConstraints: matching(objectWrites, b.namespaces(notAuto, notIn(contract.GuardKey, contract.GuardOff)),
			&metav1.LabelSelector{}),
		MatchConditions: append(forContainers(),
			registrationv1.MatchCondition{Name: "not-exempt", Expression: notExempt},
			registrationv1.MatchCondition{Name: "data-changed", Expression: dataChanged}),
		Variables: s.variables,
		Validations: []registrationv1.Validation{{
			Expression:        fmt.Sprintf("!(%s && %s)", s.found, isMoreThanTalk),
			MessageExpression: whichKeys + " +\n' " + problem + "'",
			Message:           "a key " + problem,
			Reason:            new(metav1.StatusReasonForbidden),
		}},
	}
}

var objectWrites = rule("", "v1", []string{"configmaps", "secrets"}, registrationv1.Create, registrationv1.Update)

func matching(r registrationv1.RuleWithOperations, namespaces, objects *metav1.LabelSelector) *registrationv1.MatchResources {
	return &registrationv1.MatchResources{
		MatchPolicy: new(registrationv1.Equivalent), NamespaceSelector: namespaces, ObjectSelector: objects,
		ResourceRules: []registrationv1.NamedRuleWithOperations{{RuleWithOperations: r}},
	}
}

func celList(items []string) string { return "['" + strings.Join(items, "', '") + "']" }

// forContainers leaves out the Secrets and ConfigMaps whose references no container is meant to resolve.
func forContainers() []registrationv1.MatchCondition {
	// Argo Workflows moves a long template, outsiders' text included, to a ConfigMap that has no other keys.
	notEngine := "request.kind.kind != 'ConfigMap' || has(dyn(object).binaryData) || !has(object.data) ||\n" +
		"dyn(object.data).exists(key, !(key in " + celList(contract.EngineVariables) + "))"
	notSource := fmt.Sprintf("request.kind.kind != 'Secret' || !has(%[1]s) || !('%[2]s' in %[1]s)", annotations, contract.SyncAnnotation)
	return []registrationv1.MatchCondition{
		{Name: "not-a-source", Expression: notSource},
		{Name: "for-containers", Expression: "!has(dyn(object).type) || !(dyn(object).type in " + celList(UnguardedSecretTypes) + ")"},
		{Name: "not-engine-data", Expression: notEngine},
	}
}

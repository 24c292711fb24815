package register

import (
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/internal/contract"
)

// The webhook never sees a Secret, so the API server tells it which volumes have references. One policy labels each Secret and
// ConfigMap that holds one. Two others take the labelled objects as parameters, and list a Pod's volumes of them in an annotation.
// All fail open: the runner refuses a reference in a volume that they have missed.

// The names of those policies, and of their bindings.
const (
	LabelPolicy      = Name + "-label"
	SecretsPolicy    = Name + "-select-secrets"
	ConfigMapsPolicy = Name + "-select-configmaps"
	// KeeperPolicy does nothing, and is never removed. Before Kubernetes 1.38, once the last policy with ConfigMaps
	// as parameters is gone, no later one sees a ConfigMap until the API server restarts (kubernetes#130887).
	KeeperPolicy = Name + "-keep-cache"
)

// A MutatingPolicy is one of those that select volumes.
type MutatingPolicy struct {
	registrationv1.MutatingAdmissionPolicy
	Binding registrationv1.MutatingAdmissionPolicyBinding
}

func (b builder) selection() []MutatingPolicy {
	if b.minor < SinceSelection {
		return nil
	}
	return []MutatingPolicy{
		keeper(), b.labelPolicy(), b.selectPolicy(SecretsPolicy, secrets()), b.selectPolicy(ConfigMapsPolicy, configMaps()),
	}
}

func newMutatingPolicy(name string, match *registrationv1.MatchResources, patch string) (p MutatingPolicy) {
	p.TypeMeta, p.ObjectMeta = meta(MutatingPolicyKind, name)
	p.Spec = registrationv1.MutatingAdmissionPolicySpec{
		FailurePolicy: new(registrationv1.Ignore), ReinvocationPolicy: registrationv1.NeverReinvocationPolicy, MatchConstraints: match,
		Mutations: []registrationv1.Mutation{{
			PatchType: registrationv1.PatchTypeJSONPatch, JSONPatch: &registrationv1.JSONPatch{Expression: patch},
		}},
	}
	p.Binding.TypeMeta, p.Binding.ObjectMeta = meta(MutatingPolicyKind+Binding, name)
	p.Binding.Spec.PolicyName = name
	return p
}

// takeLabelled makes the policy run once for each labelled object of a kind in the request's namespace.
func (p *MutatingPolicy) takeLabelled(kind string) {
	p.Spec.ParamKind = &registrationv1.ParamKind{APIVersion: "v1", Kind: kind}
	p.Binding.Spec.ParamRef = &registrationv1.ParamRef{
		Selector:                &metav1.LabelSelector{MatchLabels: map[string]string{contract.ReferencesLabel: "true"}},
		ParameterNotFoundAction: new(registrationv1.AllowAction),
	}
}

// setEntry returns the patch that sets a label or an annotation.
func setEntry(field, key, value string) string {
	return fmt.Sprintf(`(has(object.metadata.%[1]s) ? [JSONPatch{op: 'add', path: '%[2]s', value: %[4]s}] :
  [JSONPatch{op: 'add', path: '/metadata/%[1]s', value: {'%[3]s': %[4]s}}])`, field, pointer(field, key), key, value)
}

func pointer(field, key string) string {
	return "/metadata/" + field + "/" + strings.ReplaceAll(key, "/", "~1")
}

func (b builder) labelPolicy() MutatingPolicy {
	s := newScan()
	remove := fmt.Sprintf("has(object.metadata.labels) && '%s' in object.metadata.labels ? [JSONPatch{op: 'remove', path: '%s'}] : []",
		contract.ReferencesLabel, pointer("labels", contract.ReferencesLabel))
	patch := fmt.Sprintf("%s ? %s :\n%s", s.found, setEntry("labels", contract.ReferencesLabel, "'true'"), remove)
	p := newMutatingPolicy(LabelPolicy, matching(objectWrites, b.namespaces(isAuto), &metav1.LabelSelector{}), patch)
	p.Spec.MatchConditions, p.Spec.Variables = append(forContainers(), labelGate()), s.variables
	return p
}

// A mountable is a kind of object that a volume can hold.
type mountable struct {
	kind        string
	field, name string // the volume's field for this kind, and the field in that which names the object
	// mayHold tests whether the parameter's key item.key may hold a reference. It reads no long value.
	mayHold string
}

const mayHoldInData = "has(params.data) && item.key in params.data &&\n" +
	"  [string(params.data[item.key])].exists(value, size(value) > 8192 || value.matches(r'%s'))"

func secrets() mountable {
	return mountable{"Secret", "secret", "secretName", fmt.Sprintf(mayHoldInData, strings.Join(encodedHints(), "|"))}
}

func configMaps() mountable {
	inData := fmt.Sprintf(mayHoldInData, "(?i)"+strings.Join(plainHints(families()...), "|"))
	return mountable{"ConfigMap", "configMap", "name", inData + " ||\n  has(params.binaryData) && item.key in params.binaryData"}
}

var podCreation = rule("", "v1", []string{"pods"}, registrationv1.Create)

func (b builder) selectPolicy(name string, from mountable) MutatingPolicy {
	// holders lists the parts of a volume v that hold the parameter: its secret or configMap field, or items of its projection.
	holders := fmt.Sprintf(`(has(v.%[1]s) && has(v.%[1]s.%[2]s) && v.%[1]s.%[2]s == params.metadata.name ? [v.%[1]s] :
  !has(v.projected) || !has(v.projected.sources) ? [] :
  v.projected.sources.filter(s, has(s.%[1]s) && has(s.%[1]s.name) && s.%[1]s.name == params.metadata.name).map(s, s.%[1]s))`,
		from.field, from.name)
	var s scan
	listed := s.add("listed", "has(%[1]s) && '%[2]s' in %[1]s ? %[1]s['%[2]s'].split(',') : []", annotations, contract.FoundAnnotation)
	more := s.add("more", `object.spec.volumes.filter(v, !(v.name in %s) &&
%s
.exists(holder, !has(holder.items) || holder.items.exists(item,
  %s))).map(v, string(v.name))`, listed, holders, from.mayHold)
	all := s.add("all", "(%s + %s).join(',')", listed, more)
	patch := fmt.Sprintf("size(%s) == 0 ? [] : %s", more, setEntry("annotations", contract.FoundAnnotation, all))

	p := newMutatingPolicy(name, matching(podCreation, b.namespaces(isAuto), b.pods()), patch)
	p.takeLabelled(from.kind)
	p.Spec.Variables = s.variables
	// Reinvocation would not find a volume that a webhook adds: it repeats only the parameters that have passed this condition.
	mounted := "params != null && has(object.spec.volumes) && object.spec.volumes.exists(v, size(\n" + holders + ") > 0)"
	p.Spec.MatchConditions = []registrationv1.MatchCondition{{Name: "mounted", Expression: mounted}, notMirror}
	return p
}

// keeper lacks NameLabel, by which install and deploy.sh find what to remove.
func keeper() MutatingPolicy {
	noPod := &metav1.LabelSelector{MatchLabels: map[string]string{contract.KeyPrefix + "matches": "nothing"}}
	p := newMutatingPolicy(KeeperPolicy, matching(podCreation, &metav1.LabelSelector{}, noPod),
		"[JSONPatch{op: 'test', path: '/kind', value: 'Pod'}]")
	p.takeLabelled("ConfigMap")
	for _, o := range []metav1.Object{&p.MutatingAdmissionPolicy, &p.Binding} {
		o.SetLabels(map[string]string{"app.kubernetes.io/part-of": Name})
		o.SetAnnotations(map[string]string{"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Delete=false"})
	}
	return p
}

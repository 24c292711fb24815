package register

import (
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
)

// SecretTypesPolicy warns of a reference in a Secret whose type says that the kubelet or a controller reads it, from the API server.
const SecretTypesPolicy = Name + "-secret-types"

func (b builder) secretTypesPolicy() Policy {
	types := []string{
		string(corev1.SecretTypeTLS), string(corev1.SecretTypeBasicAuth),
		string(corev1.SecretTypeDockerConfigJson), string(corev1.SecretTypeDockercfg),
	}
	p := newPolicy(SecretTypesPolicy, writesOf(secrets.resource), b.namespaces())
	p.setAction(registrationv1.Warn)
	p.Spec.MatchConditions = []registrationv1.MatchCondition{
		{Name: "typed", Expression: "has(object.type) && object.type in " + celList(types)}, notSource, notExempt,
	}
	s := &scan{}
	s.read("object", secrets, everyKey)
	condition := s.hasValue()
	problem := diag.Warningf(diag.SecretNotSource, "has a reference, which an ingress, an image pull or a controller would get as text").
		WithFix("make it a source for keyferry sync with the annotation %s, or if only containers read it, annotate it with %s: %q",
			contract.SyncAnnotation, contract.GuardKey, contract.GuardOff)
	p.forbid(s.variables, condition, "'Secret/' + object.metadata.name + ' "+problem.Message()+"'")
	return p
}

package register

import (
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/keyferry/keyferry/internal/diag"
)

// Whoever writes a reference into a ConfigMap decides which secret an app gets, and where: a web server may then publish it.
// So that takes a right which could reach the Pod's secrets anyway.

// WriterPolicy is for labelled namespaces. The guard has its twin for the others.
const WriterPolicy = Name + "-writer"

// writerPolicy fails closed. The rights are match conditions, so nothing is scanned for someone who has one.
func (b builder) writerPolicy(name string, namespaces ...requirement) Policy {
	lacks := func(group, resource, verb string) string {
		return fmt.Sprintf("!authorizer.group('%s').resource('%s').namespace(request.namespace).check('%s').allowed()", group, resource, verb)
	}
	p := newPolicy(name, writesOf(configMaps.resource), b.namespaces(namespaces...))
	p.Spec.FailurePolicy = new(registrationv1.Fail)
	p.Spec.MatchConditions = []registrationv1.MatchCondition{ // the cost limit allows an expression two checks
		{Name: "no-secrets-or-pods", Expression: lacks("", "secrets", "update") + " &&\n" + lacks("", "pods", "create")},
		{Name: "no-deployments", Expression: lacks("apps", "deployments", "create")},
	}
	s := &scan{moreSpellings: oddSpellings}
	s.read("object", configMaps, isChanged)
	condition := s.mayHaveReference()
	problem := diag.Errorf(diag.WriterNotAllowed, "would get a reference, or text that may be one").
		WithFix("ask someone who may update Secrets, or create Pods or Deployments, in this namespace")
	p.forbid(s.variables, condition, "'ConfigMap/' + object.metadata.name + ' "+problem.Message()+"'")
	return p
}

// A string of JSON or YAML is decoded before it is searched, so what stands before a scheme may be an escape: \n, \u003d, or
// \x5cn for a string in a string. Such a chain has only the characters of inEscape, up to its last. The writer takes a scheme
// for ours if a chain may reach what decides that, or if the window is cut before that is known.
const (
	inEscape       = `[\s\\[:xdigit:]nrtuUx]`
	afterEscape    = `(\\|\x00(?s:.)?)` + inEscape + `*`
	decidesPlain   = `(-?.|\w*[+.-])?`
	decidesEncoded = `\w*.{0,3}`
)

// anyResolved matches wherever the runner may resolve a reference, in a window whose \/ have become /.
func anyResolved() string {
	name := eachScheme(schemeName)
	const moreBefore = `|%28|[^[:alnum:]]-[A-Za-z]`
	return fmt.Sprintf("%s|%s(%s%s://|%s%[4]s(?i:%[6]s))", ours(moreBefore, name+`://[^\s,"\x27]`, encodedStart+`|%3a/\\`),
		afterEscape, decidesPlain, name, decidesEncoded, encodedStart+`|%3a/\\`)
}

package register

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/reference"
)

// The conditions select at least every Pod that the handler would patch, deny or warn about; test/conformance checks that.
// They keep to the CEL of 1.28, which binds a name only with [value].exists(name, …). The API server ANDs a webhook's
// conditions, so all the reasons to send a Pod are one expression, in which a comment names each.

// A reason is a CEL test of one container, c, in the list all. An expression that passes CEL's cost limit fails, which denies the Pod.
// So the containers share each size limit, and one that is over its share is sent to the webhook unread.
// Telling our schemes from others costs the most, so text that mentions a scheme has lower limits.
const (
	manyValues = `// It has too many values to read.
size({{env}}) + size({{argv}}) +
  ({{hasHandlers}} ? 5 : 0) >= 5000 / size(all)`

	hiddenValues = `// It takes values that may be references from elsewhere.
has(c.envFrom) || {{env}}.exists(e,
  has(e.valueFrom) && (has(e.valueFrom.secretKeyRef) || has(e.valueFrom.configMapKeyRef) || has(e.valueFrom.fileKeyRef)))`

	hasRunner = `// It mounts a volume of ours, or has too many mounts to read.
has(c.volumeMounts) && (size(c.volumeMounts) >= 5000 / size(all) ||
  c.volumeMounts.exists(m, has(m.name) && m.name in ['` + contract.BinVolume + `', '` + contract.RunVolume + `']))`

	referenceInValues = `// A variable or an argument has a reference, the start of one, or the runner.
[({{env}}.map(e, has(e.value) ? e.value : '') +
  {{argv}}).join('\x00')].exists(text,
  size(text) >= 80000 / size(all) ||
  text.matches(r'{{inline}}') ||
  text.matches(r'{{mention}}') && (size(text) >= 30000 / size(all) || text.matches(r'{{reference}}')) ||
  text.contains('$(') && text.matches(r'{{fragment}}') ||
  text.contains('{{runner}}'))`

	referenceInHandlers = `// A probe or a hook has a reference. Too many headers to read count as one.
({{hasHandlers}}) &&
[((has(c.startupProbe) ? [c.startupProbe] : []) + (has(c.livenessProbe) ? [c.livenessProbe] : []) +
  (has(c.readinessProbe) ? [c.readinessProbe] : []) + (!has(c.lifecycle) ? [] :
  (has(c.lifecycle.postStart) ? [c.lifecycle.postStart] : []) + (has(c.lifecycle.preStop) ? [c.lifecycle.preStop] : [])))
  .map(h, has(h.exec) && has(h.exec.command) ? h.exec.command.join('\x00') : !has(h.httpGet) ? '' :
    (has(h.httpGet.path) ? h.httpGet.path : '') + (!has(h.httpGet.httpHeaders) ? '' :
    size(h.httpGet.httpHeaders) >= 1000 / size(all) ? '({{scheme}}' :
    h.httpGet.httpHeaders.map(x, has(x.value) ? x.value : '').join('\x00')))
  .join('\x00')].exists(text, size(text) >= 80000 / size(all) ||
    text.matches(r'{{mention}}') && (size(text) >= 8000 / size(all) || text.matches(r'{{inline}}|{{reference}}')))`
)

const (
	// isSetting tests an annotation's key. The webhook's note on what it has left asks nothing of it.
	isSetting = `key.startsWith('` + contract.KeyPrefix + `') && key != '` + contract.UnresolvedAnnotation + `' ||
    key.startsWith('` + contract.CommandAnnotationPrefix + `')`

	claimsResolved = `// The new Pod has the label for which the policies pass over it, and that may be false.
request.operation == 'CREATE' && has(object.metadata.labels) && '` + contract.ResolvedLabel + `' in object.metadata.labels ||
`

	annotated = `// The Pod has an annotation of ours, one with a reference that a fieldRef may read, or too many to read.
has({{pod}}.metadata) && has({{pod}}.metadata.annotations) && [{{pod}}.metadata.annotations].exists(notes, size(notes) > 200 ||
  notes.exists(key, {{isSetting}}) ||
  [notes.map(key, key == '` + corev1.LastAppliedConfigAnnotation + `' ? '' : notes[key]).join('\x00')].exists(text,
    size(text) > 20000 || text.matches(r'{{mention}}') && (size(text) > 8000 || text.matches(r'{{inline}}|{{reference}}'))))`

	// notOnlyData keeps outsiders' text from making a Pod with keyferry/env: "" depend on the webhook.
	notOnlyData = `// The Pod's own text may have references, or it has another annotation of ours.
!(%s) || size({{pod}}.metadata.annotations) > 200 ||
  {{pod}}.metadata.annotations.exists(key, key != '` + contract.EnvAnnotation + `' &&
    ({{isSetting}}))`

	podContainers = `(has({{pod}}.spec.containers) ? {{pod}}.spec.containers : []) +
  (has({{pod}}.spec.initContainers) ? {{pod}}.spec.initContainers : [])`
	// The only UPDATE of a Pod that these webhooks get is that of its ephemeral containers.
	admittedContainers = `request.operation == 'UPDATE' ? (has(object.spec.ephemeralContainers) ? object.spec.ephemeralContainers : []) :
  ` + podContainers

	// inTemplate makes a test of pod into one of a workload.
	inTemplate = "[has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template : object.spec.template].exists(pod,\n%s)"
)

// needsKeyferry holds for a Pod that passes podTest, or has a container for which one of the reasons holds.
func needsKeyferry(pod, podTest, containers string, reasons ...string) string {
	anyReason := strings.ReplaceAll("\n"+strings.Join(reasons, " ||\n"), "\n", "\n  ")
	anyContainer := fmt.Sprintf("// Or one of its containers needs us.\n[%s].exists(all, all.exists(c,%s))", containers, anyReason)
	return strings.NewReplacer(
		"{{pod}}", pod,
		"{{env}}", "(has(c.env) ? c.env : [])",
		"{{argv}}", "(has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])",
		"{{hasHandlers}}", "has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle)",
		"{{isSetting}}", isSetting,
		"{{runner}}", contract.Runner, "{{scheme}}", reference.Schemes[0],
		"{{mention}}", anyMention(),
		"{{reference}}", referenceInPod(),
		"{{inline}}", `([(]|%28)`+eachScheme(schemeName)+`(:|%3[Aa](/|%2[Ff]|[$]))`, // $(REFERENCE), also percent-encoded
		"{{fragment}}", `(^|[^!-(*-~])`+eachScheme(namePrefix)+`[:/]*([$][(]|[^ -~]| *(\x00|$))`, // which $(VAR) may complete
	).Replace(podTest + " ||\n" + anyContainer)
}

// referenceInPod matches a reference in a Pod's own text, also where the kubelet's $(VAR) may give what is before or after the scheme.
func referenceInPod() string {
	const afterVariable = `|[)](\w+[+.-]|-[A-Za-z])`
	return ours(afterVariable, eachScheme(referenceStart), encodedStart+`|%3a/?[$]`)
}

// hasEntry tests that the map at field, which may be absent, gives key this value.
func hasEntry(field, key, value string) string {
	return fmt.Sprintf("has(%[1]s) && '%[2]s' in %[1]s &&\n%[1]s['%[2]s'] == '%[3]s'", field, key, value)
}

const annotations = "object.metadata.annotations"

// A Pod that skips every container can be created while the webhook is down.
var (
	notMirror = registrationv1.MatchCondition{
		Name: "not-mirror", Expression: fmt.Sprintf("!(has(%[1]s) && '%[2]s' in %[1]s)", annotations, corev1.MirrorPodAnnotationKey),
	}
	notSkipped = registrationv1.MatchCondition{
		Name: "not-skipped", Expression: "!(" + hasEntry(annotations, contract.SkipAnnotation, "*") + ")",
	}
)

// checkConditions take a Pod that mounts a Secret or a ConfigMap. They spare it a second call if an earlier webhook of ours has
// wrapped every container and copied every mount. If a later webhook adds to the Pod, they hold again.
func checkConditions() []registrationv1.MatchCondition {
	const expression = `has(object.spec.volumes) && [object.spec.volumes.filter(v, has(v.secret) || has(v.configMap) ||
  has(v.projected) && has(v.projected.sources) && v.projected.sources.exists(s, has(s.secret) || has(s.configMap)))
  .map(v, v.name)].exists(objects, (%s).exists(c,
  %s))`
	containers := strings.ReplaceAll(podContainers, "{{pod}}", "object")
	mounts := func(test string) string {
		return "has(c.volumeMounts) && c.volumeMounts.exists(m, m.name in objects &&\n  " + test + ")"
	}
	isLeft := "!" + isOurOwn() + " && (!(" + isWrapped + ") ||\n  " + mounts(isUnresolved) + ")"
	return []registrationv1.MatchCondition{
		notMirror, notSkipped,
		{Name: "mounts", Expression: fmt.Sprintf(expression, containers, mounts(isNotToken))},
		{Name: "unresolved", Expression: fmt.Sprintf(expression, containers, isLeft)},
	}
}

func podConditions(auto bool) []registrationv1.MatchCondition {
	reasons := []string{manyValues, referenceInValues, referenceInHandlers}
	reasonsBesideText := []string{manyValues, hasRunner}
	if auto {
		reasons = slices.Insert(reasons, 1, hiddenValues) // it costs little, once manyValues has bounded it
		reasonsBesideText = append(reasonsBesideText, hiddenValues)
	}
	mayBeRead := fmt.Sprintf(notOnlyData, hasEntry(annotations, contract.EnvAnnotation, ""))
	return []registrationv1.MatchCondition{
		notMirror, notSkipped,
		{Name: "not-only-data", Expression: needsKeyferry("object", claimsResolved+mayBeRead, admittedContainers, reasonsBesideText...)},
		{Name: "needs-keyferry", Expression: needsKeyferry("object", claimsResolved+annotated, admittedContainers, reasons...)},
	}
}

// updateConditions keep the common updates, of labels, annotations and finalizers, in the cluster.
func updateConditions() []registrationv1.MatchCondition {
	const wrapped = `has(oldObject.spec.volumes) && oldObject.spec.volumes.exists(v, v.name == '` + contract.BinVolume + `')`
	const changed = `object.spec.containers != oldObject.spec.containers ||
has(object.spec.initContainers) && has(oldObject.spec.initContainers) && object.spec.initContainers != oldObject.spec.initContainers`
	return []registrationv1.MatchCondition{{Name: "wrapped", Expression: wrapped}, {Name: "containers-changed", Expression: changed}}
}

// imageConditions take an update only if it changes the image under a command that was read from it,
// and the container's annotation does not give the new image the same fingerprint.
func imageConditions() []registrationv1.MatchCondition {
	const unread = `has(oldObject.metadata.annotations) && [oldObject.metadata.annotations].exists(notes,
  (%s).exists(c, ['%s' + c.name].exists(key,
    key in notes && notes[key].contains(' ') &&
    !(has(object.metadata.annotations) && key in object.metadata.annotations &&
      object.metadata.annotations[key] == notes[key].split(' ')[0] + ' ' + c.image) &&
    !(%s).exists(old, old.name == c.name && old.image == c.image))))`
	containersOf := func(pod string) string { return strings.ReplaceAll(podContainers, "{{pod}}", pod) }
	expression := fmt.Sprintf(unread, containersOf("object"), contract.EntrypointAnnotationPrefix, containersOf("oldObject"))
	return append(updateConditions(), registrationv1.MatchCondition{Name: "entrypoint-unread", Expression: expression})
}

func workloadConditions(optIn bool) []registrationv1.MatchCondition {
	needs := needsKeyferry("pod", annotated, podContainers, manyValues, referenceInValues, referenceInHandlers)
	conditions := []registrationv1.MatchCondition{{Name: "needs-keyferry", Expression: fmt.Sprintf(inTemplate, needs)}}
	if optIn { // an objectSelector would see the workload's labels, and not its Pods'
		labelled := "has(pod.metadata) && " + hasEntry("pod.metadata.labels", contract.OptInLabel, "true")
		conditions = append(conditions, registrationv1.MatchCondition{Name: "opted-in", Expression: fmt.Sprintf(inTemplate, labelled)})
	}
	return conditions
}

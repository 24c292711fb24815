package register

import (
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
)

// The webhook wraps what it safely can, and knows nothing of the objects. These policies keep a reference from the readers that are
// left: the Pods that take a Secret or a ConfigMap unresolved. Either can come second, so one policy judges a new Pod, with each
// object as its parameter, and another judges the write of an object, with each Pod as its parameter.

// An objectKind is Secret or ConfigMap.
type objectKind struct {
	name, resource            string
	field                     string // of a volume or a projection. With Ref or KeyRef, it is the field of a variable's source.
	nameInVolume              string
	plain, encoded            string // the fields that a policy sees as text, and as base64
	newPodPolicy, writePolicy string
}

var (
	secrets = objectKind{
		name: "Secret", resource: "secrets", field: "secret", nameInVolume: "secretName", encoded: "data",
		newPodPolicy: Name + "-pod-secrets", writePolicy: Name + "-secret-readers",
	}
	configMaps = objectKind{
		name: "ConfigMap", resource: "configmaps", field: "configMap", nameInVolume: "name", plain: "data", encoded: "binaryData",
		newPodPolicy: Name + "-pod-configmaps", writePolicy: Name + "-configmap-readers",
	}
)

// Tests of a container c, and of its mount m. They read the spec alone, so they hold for a stored Pod of any format.
const (
	isWrapped = `has(c.volumeMounts) && c.volumeMounts.exists(m, m.name == '` + contract.BinVolume + `')`
	// isNotToken leaves out the ServiceAccount's volume, which nearly every container mounts.
	isNotToken   = `m.mountPath != '` + contract.TokenMountPath + `'`
	isUnresolved = `!m.mountPath.startsWith('` + contract.OriginalsDir + `/') && ` + isNotToken
)

// isOurOwn tests whether a container c is the installer, or prepares single files for one container or for several.
func isOurOwn() string {
	return fmt.Sprintf("(c.name == '%s' || c.name.startsWith('%s'))", contract.InstallerName, strings.TrimSuffix(contract.PreparerPrefix, "-"))
}

// Tests for the object, in a volume v, a projection's source s, an envFrom entry f and an env entry e.
const (
	inVolume     = `has(v.{{field}}) && v.{{field}}.{{nameInVolume}} == {{object}}.metadata.name`
	inProjection = `has(s.{{field}}) && s.{{field}}.name == {{object}}.metadata.name`
	inEnvFrom    = `has(f.{{field}}Ref) && f.{{field}}Ref.name == {{object}}.metadata.name`
	inEnv        = `has(e.valueFrom) && has(e.valueFrom.{{field}}KeyRef) && e.valueFrom.{{field}}KeyRef.name == {{object}}.metadata.name`

	// namesObject runs for every parameter in the namespace, so it does no more than it must.
	namesObject = `has({{pod}}.spec.volumes) && {{pod}}.spec.volumes.exists(v, ` + inVolume + ` ||
  has(v.projected) && has(v.projected.sources) && v.projected.sources.exists(s, ` + inProjection + `)) ||
(has({{pod}}.spec.initContainers) ? {{pod}}.spec.containers + {{pod}}.spec.initContainers : {{pod}}.spec.containers).exists(c,
  has(c.envFrom) && c.envFrom.exists(f, ` + inEnvFrom + `) ||
  has(c.env) && c.env.exists(e, ` + inEnv + `))`

	// holders lists the parts of a volume v that hold the object. Each may have items.
	holders = `(` + inVolume + ` ? [v.{{field}}] :
  v.?projected.?sources.orValue([]).filter(s, ` + inProjection + `).map(s, s.{{field}}))`
)

// A meeting is a Pod and an object, each as the expression that reads it: one is the request's, and the other the parameter.
type meeting struct {
	kind        objectKind
	pod, object string
}

func (b builder) newPodPolicy(kind objectKind) Policy {
	p := newPolicy(kind.newPodPolicy, podCreation, b.namespaces(isAuto))
	p.Spec.MatchConstraints.ObjectSelector = b.unresolvedPods()
	p.runForEach(kind.name, notHelms())
	missed := diag.Diagnostic{Code: diag.WebhookMissed, Fix: "wait for the webhook, which has not seen it" + addedLater}
	meeting{kind, "object", "params"}.judge(&p, everyKey, missed, "")
	return p
}

func (b builder) writePolicy(kind objectKind) Policy {
	p := newPolicy(kind.writePolicy, writesOf(kind.resource), b.namespaces(isAuto))
	p.Spec.MatchConstraints.ObjectSelector = notHelms()
	p.runForEach("Pod", b.unresolvedPods())
	// A rollout keeps the old Pod until a new one is Ready, which none is without the object.
	const isMissing = `' + (oldObject != null ? '' : ` +
		`'; if it cannot start without {{name}}, first create that with its old value or a placeholder') + '`
	missed := diag.Diagnostic{Code: diag.PodNeedsRestart, Fix: "restart the Pod, and apply this again" + isMissing + addedLater}
	meeting{kind, "params", "object"}.judge(&p, isChanged, missed, "; roll that out, and apply this again"+isMissing)
	return p
}

// addedLater is for a Pod that had nothing for our webhooks at first. The API server calls again only those that it has called.
const addedLater = "; if another webhook adds that to the Pod, its template needs " + contract.WrapKey + `: "` + contract.Auto + `"`

func (b builder) unresolvedPods() *metav1.LabelSelector {
	selector := b.pods()
	selector.MatchExpressions = []requirement{notIn(contract.ResolvedLabel, "true")}
	return selector
}

// notHelms leaves out the objects in which Helm keeps its releases. They are many and large, and no Pod takes one.
func notHelms() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []requirement{notIn("owner", "helm")}}
}

// judge makes the policy deny a reference that the Pod takes unresolved, in a key that counts.
// missed is the advice for a Pod that the webhook has not seen, and afterwards ends the advice for any other.
func (m meeting) judge(p *Policy, counts keyTest, missed diag.Diagnostic, afterwards string) {
	s := &scan{}
	m.addTaken(&s.variables)
	s.read(m.object, m.kind, func(field string) string {
		return fmt.Sprintf("('*' in variables.taken || key in variables.taken) && !(key in %s) &&\n  %s",
			celList(contract.EngineVariables), counts(field))
	})
	const isLive = `!has({{pod}}.metadata.deletionTimestamp) && !({{pod}}.?status.?phase.orValue('') in ['Succeeded', 'Failed']) &&
!('` + corev1.MirrorPodAnnotationKey + `' in variables.notes)`
	condition := isLive + " &&\nsize(variables.volumes) + size(variables.readers) > 0 && " + s.hasValue()

	fill := m.replacer().Replace
	for i := range s.variables {
		s.variables[i].Expression = fill(s.variables[i].Expression)
	}
	p.Spec.MatchConditions = []registrationv1.MatchCondition{{Name: "named", Expression: fill(namesObject)}}
	p.forbid(s.variables, fill(condition), fill(advice(missed, afterwards)))
}

func (m meeting) replacer() *strings.Replacer {
	return strings.NewReplacer(
		"{{pod}}", m.pod, "{{object}}", m.object, "{{field}}", m.kind.field, "{{nameInVolume}}", m.kind.nameInVolume,
		"{{name}}", m.kind.name+"/' + "+m.object+".metadata.name + '",
		"{{volume}}", "' + variables.volumes[0].name + '", "{{container}}", "' + variables.readers[0].name + '",
	)
}

// addTaken declares what the Pod takes of the object unresolved, leaving out what its author has opted out:
// volumes, the containers that are readers of its variables, and the keys that are taken, where * is all of them.
func (m meeting) addTaken(v *variables) {
	const list = "variables.notes[?'%s'].orValue('').split(',').map(name, name.trim())"
	v.add("notes", "{{pod}}.metadata.?annotations.orValue({})")
	v.add("skipped", list, contract.SkipAnnotation)
	v.add("files", list, contract.FilesAnnotation)
	v.add("containers", `({{pod}}.spec.containers + {{pod}}.spec.?initContainers.orValue([])).filter(c,
  !('*' in variables.skipped || c.name in variables.skipped) && !%s)`, isOurOwn())

	var isData string
	if m.kind == configMaps { // a pipeline keeps outsiders' text in them
		isData = celList(contract.PipelineLabels) + ".exists(label, label in {{pod}}.metadata.?labels.orValue({})) ? [] :\n"
	}
	v.add("volumes", `%s{{pod}}.spec.?volumes.orValue([]).filter(v, size(%s) > 0 &&
  !('-' + v.name in variables.files || '-*' in variables.files && !(v.name in variables.files)) &&
  variables.containers.exists(c, c.?volumeMounts.orValue([]).exists(m, m.name == v.name &&
    %s)))`, isData, holders, isUnresolved)

	keysInEnv := fmt.Sprintf(`(c.?envFrom.orValue([]).filter(f, %s).map(f, '*') +
  c.?env.orValue([]).filter(e, %s &&
    !(e.name in %s)).map(e, string(e.valueFrom.{{field}}KeyRef.key)))`, inEnvFrom, inEnv, celList(contract.EngineVariables))
	v.add("readers", "variables.containers.filter(c, !(%s) &&\n  size(%s) > 0)", isWrapped, keysInEnv)
	v.add("taken", `(variables.volumes.map(v, %s
  .map(h, has(h.items) ? h.items.map(item, string(item.key)).join(',') : '*').join(',')) +
variables.readers.map(c, %s.join(','))).join(',').split(',')`, holders, keysInEnv)
}

// advice returns the expression for a denial's message. It names the first volume, or else the first container.
func advice(missed diag.Diagnostic, afterwards string) string {
	say := func(code diag.Code, format string, args ...any) string {
		return "'" + diag.Diagnostic{Code: code, Fix: fmt.Sprintf(format, args...) + afterwards}.Message() + "'"
	}
	return fmt.Sprintf(`'Pod/' + {{pod}}.metadata.name + ' would get a reference in {{name}} as text, through ' +
(size(variables.volumes) > 0 ? 'volume {{volume}}' : 'the variables of container {{container}}') + (
size(variables.volumes) > 0 &&
  variables.volumes[0].?projected.?sources.orValue([]).exists(s, !has(s.secret) && !has(s.configMap) && !has(s.downwardAPI)) ?
  %s :
!('%s' in variables.notes) ?
  '%s' :
size(variables.volumes) > 0 ?
  %s :
  %s)`,
		say(diag.VolumeHasToken, "a projection with a token cannot be copied, so move {{name}} to a volume of its own, "+
			`or keep the text with %s: "-{{volume}}"`, contract.FilesAnnotation),
		contract.UnresolvedAnnotation, missed.Message(),
		say(diag.VolumeNotCopied, `annotate the Pod with %s: "{{volume}}" to copy the volume, or "-{{volume}}" to keep the text`,
			contract.FilesAnnotation),
		say(diag.VariablesNotWrapped, `annotate the Pod with %s: "{{container}}", or with %s: "{{container}}" to keep the text`,
			contract.WrapKey, contract.SkipAnnotation))
}

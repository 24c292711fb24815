package inventory

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
)

// A Variable is an env entry, or a key that envFrom brings in.
type Variable struct {
	Name string
	// Value is what the kubelet makes of it. It has resolve.Unknown for each part that is known only at start-up.
	Value string
	// Written is the value as the Pod has it, if it is a literal.
	Written string
	From    Key

	masked string // Value, without the text of Secrets
}

var unknown = Variable{Value: resolve.Unknown, masked: resolve.Unknown}

// input returns the value for resolve. A Secret's text would be shown if it became part of a reference, as in sm://shop/$(PASSWORD).
func (v *Variable) input() string {
	if reference.IsMentioned(v.Value) {
		return v.masked
	}
	return v.Value
}

func fromKey(name string, key Key) *Variable {
	v := &Variable{Name: name, Value: key.value(), masked: key.value(), From: key}
	if key.Source.Kind == pod.KindSecret && !reference.Is(v.Value) {
		v.masked = resolve.Unknown
		if reference.IsMentioned(v.Value) {
			v.masked += v.Value // its own references are still found, and it cannot complete one that comes before it
		}
	}
	return v
}

// An environment is a container's variables, by the kubelet's rules.
type environment struct {
	workload *Workload
	envFrom  []prefixed
	open     bool // an envFrom that we do not have may define any name

	// defined has the relevant keys of envFrom and then the env entries, overridden or not.
	defined  []*Variable
	byName   map[string][]*Variable // the last one wins
	expanded int                    // the bytes that $(VAR) has added
}

type prefixed struct {
	*Source
	prefix string
}

func (w *Workload) environment(envFrom []corev1.EnvFromSource, env []pod.EnvVar) *environment {
	e := &environment{workload: w, byName: map[string][]*Variable{}}
	for _, from := range envFrom {
		var s *Source
		if from.SecretRef != nil {
			s = e.source(pod.KindSecret, from.SecretRef.Name)
		} else if from.ConfigMapRef != nil {
			s = e.source(pod.KindConfigMap, from.ConfigMapRef.Name)
		}
		if s == nil {
			e.open = true
			continue
		}
		e.envFrom = append(e.envFrom, prefixed{s, from.Prefix})
	}
	for _, from := range e.envFrom {
		for _, key := range from.relevant {
			e.include(from.prefix + key)
		}
	}
	for _, entry := range env {
		if v := e.read(entry); v != nil {
			e.define(v)
		}
	}
	return e
}

func (e *environment) source(kind, name string) *Source {
	object := pod.Object{Kind: kind, Name: name}
	s := e.workload.source(object)
	if s == nil {
		e.workload.inventory.Unseen[object.String()] = true
	}
	return s
}

func (e *environment) define(v *Variable) {
	e.defined = append(e.defined, v)
	e.byName[v.Name] = append(e.byName[v.Name], v)
}

// include lists a variable that envFrom defines, if nothing of its name is listed yet.
func (e *environment) include(name string) {
	if v := e.lookUp(name); v != nil && e.byName[name] == nil {
		e.define(v)
	}
}

// lookUp returns the variable that has the name so far, or nil.
func (e *environment) lookUp(name string) *Variable {
	if all := e.byName[name]; all != nil {
		return all[len(all)-1]
	}
	for _, from := range slices.Backward(e.envFrom) {
		key, hasPrefix := strings.CutPrefix(name, from.prefix)
		if _, found := from.Data[key]; found && hasPrefix {
			return fromKey(name, Key{from.Source, key})
		}
	}
	return nil
}

// read returns nil for an optional entry that leaves the variable as it was.
func (e *environment) read(entry pod.EnvVar) *Variable {
	from := entry.ValueFrom
	if from == nil || entry.Value != "" { // the kubelet prefers a value
		v := e.expand(entry.Value)
		v.Name = entry.Name
		return v
	}
	if text := e.workload.Pod.AnnotationOf(&entry); text != "" {
		return &Variable{Name: entry.Name, Value: text, masked: text}
	}
	var key Key
	var optional *bool
	switch {
	case from.SecretKeyRef != nil:
		key, optional = Key{e.source(pod.KindSecret, from.SecretKeyRef.Name), from.SecretKeyRef.Key}, from.SecretKeyRef.Optional
	case from.ConfigMapKeyRef != nil:
		key, optional = Key{e.source(pod.KindConfigMap, from.ConfigMapKeyRef.Name), from.ConfigMapKeyRef.Key}, from.ConfigMapKeyRef.Optional
	case from.FileKeyRef != nil:
		optional = from.FileKeyRef.Optional
	}
	if key.Source != nil {
		if _, found := key.Source.Data[key.Name]; found {
			return fromKey(entry.Name, key)
		}
	}
	// Where we cannot tell whether an optional key exists, an earlier reference must still work.
	earlier := e.lookUp(entry.Name)
	mayKeepReference := earlier != nil && resolve.IsRelevant(earlier.Name, earlier.Value)
	if optional != nil && *optional && (key.Source != nil || mayKeepReference) {
		return nil
	}
	v := unknown
	v.Name = entry.Name
	return &v
}

// variableName leaves out $(sm://…), the helpers' marks and a shell's $(date +%s).
var variableName = regexp.MustCompile(`^[-.\w]+$`)

// expand works out a literal value, an argument or a subPathExpr.
func (e *environment) expand(template string) *Variable {
	var value, masked strings.Builder
	for token := range contract.Tokens(template) {
		part := e.partFor(token)
		value.WriteString(part.Value)
		masked.WriteString(part.masked)
	}
	return &Variable{Value: value.String(), Written: template, masked: masked.String()}
}

func (e *environment) partFor(token contract.Token) Variable {
	text := Variable{Value: token.Text(), masked: token.Text()}
	if !token.IsUse {
		return text
	}
	name := token.Name()
	if used := e.lookUp(name); used != nil {
		e.expanded += max(len(used.Value), len(used.masked))
		if e.expanded > pod.MaxExpanded { // ten doublings make a thousand copies
			return unknown
		}
		return *used
	}
	if variableName.MatchString(name) && (e.open || pod.IsServiceVariable(name)) {
		return unknown
	}
	return text
}

// final returns the variables that the runner gets.
func (e *environment) final() []*Variable {
	return slices.DeleteFunc(slices.Clone(e.defined), func(v *Variable) bool { return e.lookUp(v.Name) != v })
}

// origin returns the key that a variable's reference is written in.
// That may be an overridden one, which reaches the app through $(NAME) or as a fallback.
func (e *environment) origin(u resolve.Use) (key Key) {
	for _, v := range e.byName[u.At.Variable] {
		written := cmp.Or(v.Written, v.Value)
		if u.Bare && written != u.Text || !strings.Contains(written, u.Text) {
			continue
		}
		key = v.From
		if u.Text != "" {
			key.take()
		}
	}
	return key
}

// maskedProblem returns what the runner will say of a reference that a Secret's text completes. The parser's own error might quote that.
func (e *environment) maskedProblem(u resolve.Use) error {
	v := e.lookUp(u.At.Variable)
	if v == nil || v.masked != u.Text || strings.Contains(v.Value, resolve.Unknown) {
		return nil
	}
	if _, err := reference.Parse(v.Value); err != nil {
		return diag.Malformed(errors.New("the part that comes from a Secret does not fit there"))
	}
	return nil
}

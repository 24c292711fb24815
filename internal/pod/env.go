package pod

import (
	"iter"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/reference"
)

// maxExpansion bounds the text that $(VAR) may add to one value, since ten doublings make a
// thousand copies. It is four times the longest secret name. A longer value counts as unknown.
const maxExpansion = 1 << 10

// MaxExpanded bounds the text that $(VAR) may add to all of a container's values. Linux gives a process 2 MiB by default.
const MaxExpanded = 4 << 20

// An Environment is what the kubelet will make of a container's env, as far as the Pod alone shows that.
type Environment struct {
	// Variables has one for each env entry.
	Variables []Variable
	// Expanded is the text that $(VAR) has added, in bytes. Once it is over MaxExpanded, later uses count as unknown.
	Expanded int

	last map[string]*Variable // by name; the last duplicate wins
	open bool                 // an envFrom may define any other name
}

// A Variable is an env entry, expanded.
type Variable struct {
	*EnvVar

	Text          string // the value, with each $(VAR) that is unknown, data or a secret left as it is written
	Complete      bool   // Text is the whole value
	StartsUnknown bool   // not even the first byte of Text is known
	Live          bool   // it reaches the app, itself or through another entry

	IsData   bool // it is never read for references
	UsesData bool // it is built from data, through $(VAR), or may keep an earlier value that is

	IsReference    bool // the whole value is a bare reference, well formed or not
	HasInline      bool // it has $(REFERENCE), or a URL with a bare one, in its own text
	UsesSecret     bool // it is built from a reference, through $(VAR)
	MayKeepEarlier bool // it is an optional reference, and the name may have a value already

	// These are what the grammar makes of a complete reference that is the whole value.
	Optional, AllFields bool
	Malformed           error

	uses []*Variable // the earlier variables that it is built from
}

// HoldsSecret reports whether the runner will put a secret in the variable.
func (v *Variable) HoldsSecret() bool { return v.IsReference || v.HasInline || v.UsesSecret }

// mayBeOptional reports whether the variable may be a reference that leaves it as it was, if the secret is not found.
func (v *Variable) mayBeOptional() bool {
	if strings.Contains(v.Name, ")") { // $(…) cannot name that variable
		return false
	}
	if v.IsReference && !v.Complete {
		return reference.MayBeOptional(v.Text)
	}
	return v.Optional && !v.AllFields
}

// IsLiteral reports whether the entry's own value counts. The kubelet prefers that to a valueFrom.
func (v *EnvVar) IsLiteral() bool { return v.ValueFrom == nil || v.Value != "" }

// IsOptional reports whether the kubelet skips the entry if its key is missing.
func (v *EnvVar) IsOptional() bool {
	isTrue := func(b *bool) bool { return b != nil && *b }
	from := v.ValueFrom
	return !v.IsLiteral() && (from.SecretKeyRef != nil && isTrue(from.SecretKeyRef.Optional) ||
		from.ConfigMapKeyRef != nil && isTrue(from.ConfigMapKeyRef.Optional) ||
		from.FileKeyRef != nil && isTrue(from.FileKeyRef.Optional))
}

// Key returns the Secret or the ConfigMap that the value comes from, and its key. For other entries both are zero.
func (v *EnvVar) Key() (Object, string) {
	switch {
	case v.IsLiteral():
	case v.ValueFrom.SecretKeyRef != nil:
		return Object{KindSecret, v.ValueFrom.SecretKeyRef.Name}, v.ValueFrom.SecretKeyRef.Key
	case v.ValueFrom.ConfigMapKeyRef != nil:
		return Object{KindConfigMap, v.ValueFrom.ConfigMapKeyRef.Name}, v.ValueFrom.ConfigMapKeyRef.Key
	}
	return Object{}, ""
}

// IsFromKey reports whether the value comes from a Secret or a ConfigMap.
func (v *EnvVar) IsFromKey() bool {
	object, _ := v.Key()
	return object.Kind != ""
}

// ObjectOf returns the Secret or the ConfigMap that an envFrom names, or the zero value for a kind of a later Kubernetes.
func ObjectOf(from corev1.EnvFromSource) Object {
	switch {
	case from.SecretRef != nil:
		return Object{KindSecret, from.SecretRef.Name}
	case from.ConfigMapRef != nil:
		return Object{KindConfigMap, from.ConfigMapRef.Name}
	}
	return Object{}
}

// Named holds the variables whose own text may hold references, as keyferry/env lists them. If it is nil, all of a Pod's text may.
type Named map[string]bool

// NamedOf returns the names as a set, or nil for nil.
func NamedOf(names []string) Named {
	if names == nil {
		return nil
	}
	named := Named{}
	for _, name := range names {
		named[name] = true
	}
	return named
}

// IsData reports whether an entry is never read for references. A valueFrom of a later Kubernetes counts as the Pod's own text.
func (n Named) IsData(v *EnvVar) bool {
	return contract.IsEngineVariable(v.Name) || n != nil && !n[v.Name] && !v.IsFromKey()
}

// Environment works out the container's variables.
func (c *Container) Environment(named Named) Environment {
	e := Environment{Variables: make([]Variable, len(c.Env)), last: make(map[string]*Variable, len(c.Env)), open: len(c.EnvFrom) > 0}
	for i := range c.Env {
		v := &e.Variables[i]
		v.EnvVar, v.Live = &c.Env[i], true
		v.IsData = named.IsData(v.EnvVar)
		if v.IsLiteral() {
			e.expand(v)
		}
		earlier := e.last[v.Name]
		v.MayKeepEarlier = (earlier != nil || e.open) && v.mayBeOptional()
		if earlier != nil {
			earlier.Live = false
			if v.MayKeepEarlier || v.IsOptional() {
				v.uses = append(v.uses, earlier) // it stays if the key or the secret is missing
				v.UsesData = v.UsesData || !v.IsReference && (earlier.IsData || earlier.UsesData)
			}
		}
		e.last[v.Name] = v
	}
	for i := len(e.Variables) - 1; i >= 0; i-- {
		for _, used := range e.Variables[i].uses {
			used.Live = used.Live || e.Variables[i].Live
		}
	}
	return e
}

// expand works out a literal value from the variables before it.
func (e *Environment) expand(v *Variable) {
	v.Text, v.Complete = v.Value, true
	if strings.Contains(v.Value, "$") {
		var text strings.Builder
		for token := range contract.Tokens(v.Value) {
			part := e.partFor(token, v)
			if text.Len()+len(part.Text) > len(v.Value)+maxExpansion {
				part = unknown(token)
			}
			v.StartsUnknown = v.StartsUnknown || text.Len() == 0 && part.StartsUnknown
			v.Complete = v.Complete && part.Complete
			text.WriteString(part.Text)
		}
		v.Text = text.String()
		e.Expanded += max(0, len(v.Text)-len(v.Value))
	}
	if v.IsData {
		return
	}
	v.IsReference = reference.Is(v.Text)
	if v.IsReference && v.Complete {
		ref, err := reference.Parse(v.Text)
		v.Optional, v.AllFields, v.Malformed = ref.Optional, ref.AllFields, err
	}
	if matches := Inline(v.Value); !v.IsReference && matches != nil {
		v.HasInline = true
		v.Optional, v.AllFields = matches[0].Whole && matches[0].Optional, matches[0].Whole && matches[0].AllFields
	}
}

// partFor returns what one token of v's value expands to, and notes the variable that it uses.
func (e *Environment) partFor(token contract.Token, v *Variable) Variable {
	used := e.Used(token)
	if used == nil {
		if e.IsUnsettled(token) {
			return unknown(token)
		}
		return Variable{Text: token.Text(), Complete: true}
	}
	v.uses = append(v.uses, used)
	v.UsesSecret = v.UsesSecret || used.HoldsSecret()
	v.UsesData = v.UsesData || used.IsData || used.UsesData
	isHidden := !used.Complete && used.Text == "" || used.IsData && !v.IsData
	if isHidden || used.HoldsSecret() || e.Expanded > MaxExpanded {
		return unknown(token)
	}
	return *used
}

func unknown(token contract.Token) Variable { return Variable{Text: token.Raw, StartsUnknown: true} }

// Get returns the variable that has the name in the end, or nil.
func (e *Environment) Get(name string) *Variable { return e.last[name] }

// Used returns the variable that a $(NAME) token names, or nil.
func (e *Environment) Used(token contract.Token) *Variable {
	if !token.IsUse {
		return nil
	}
	return e.last[token.Name()]
}

// Live yields the variables that reach the app.
func (e *Environment) Live() iter.Seq[*Variable] {
	return func(yield func(*Variable) bool) {
		for i := range e.Variables {
			if v := &e.Variables[i]; v.Live && !yield(v) {
				return
			}
		}
	}
}

// Names lists the variables, each at the place of its last entry.
func (e *Environment) Names() []string {
	names := []string{}
	for i := range e.Variables {
		if v := &e.Variables[i]; e.last[v.Name] == v {
			names = append(names, v.Name)
		}
	}
	return names
}

// IsUnsettled reports whether a token uses a name that env lacks, and that the kubelet may define for envFrom or for a Service.
func (e *Environment) IsUnsettled(token contract.Token) bool {
	if !token.IsUse || e.last[token.Name()] != nil {
		return false
	}
	return e.open || strings.HasSuffix(token.Name(), "_SERVICE_HOST") || strings.Contains(token.Name(), "_PORT")
}

// Before returns the variables as they stood when the kubelet came to v. It has only those that v uses, or may keep.
func (e *Environment) Before(v *Variable) *Environment {
	before := &Environment{last: map[string]*Variable{}, open: e.open}
	for _, used := range v.uses {
		before.last[used.Name] = used
	}
	return before
}

// UsedIn returns the variables that the templates name with $(NAME), each once, in order.
func (e *Environment) UsedIn(templates ...string) (used []*Variable) {
	seen := map[*Variable]bool{}
	for _, template := range templates {
		for token := range contract.Tokens(template) {
			if v := e.Used(token); v != nil && !seen[v] {
				seen[v] = true
				used = append(used, v)
			}
		}
	}
	return used
}

// Inline returns the references that the runner will find inside a literal env value or an argument.
// It follows the kubelet's $$, so the matches' offsets are not those of the template.
func Inline(template string) []reference.Match {
	has := func(c byte) bool { return strings.IndexByte(template, c) >= 0 }
	mayOpen := has('$') || has('%') || has('@') // faster than the grammar
	if !mayOpen || !reference.HasInline(template) {
		return nil
	}
	var text strings.Builder
	for token := range contract.Tokens(template) {
		if token.IsUse {
			text.WriteString(token.Raw)
		} else {
			text.WriteString(strings.ReplaceAll(token.Raw, "$$", "_")) // an escaped $ opens nothing
		}
	}
	return reference.Find(text.String())
}

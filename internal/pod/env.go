package pod

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/reference"
)

// maxExpansion bounds the text that $(VAR) may add to one value, since ten doublings make a
// thousand copies. It is four times the longest secret name. A longer value counts as unknown.
const maxExpansion = 1 << 10

// MaxExpanded bounds the text that $(VAR) may add to all of a container's values. Linux gives a process 2 MiB by default.
const MaxExpanded = 4 << 20

// An Environment is a container's variables as the kubelet will work them out, as far as that can be known.
type Environment struct {
	// Variables are in the kubelet's order. Without Sources there is one for each env entry.
	Variables []Variable
	// Expanded is the text that $(VAR) has added, in bytes. Once it is over MaxExpanded, later uses count as unknown.
	Expanded int

	last map[string]*Variable // by name; the last duplicate wins
	open bool                 // an envFrom may define any other name
}

// A Variable is an env entry, or a key that envFrom brings in.
type Variable struct {
	Name  string
	Entry *EnvVar // nil for a key from envFrom
	From  *Key    // the key that it was read from, if Sources had it

	Text     string // the value, up to its first part that is unknown or comes from a reference
	Complete bool   // Text is the whole value
	Live     bool   // it reaches the app, itself or through another entry

	IsReference    bool // the whole value is a bare reference, well formed or not
	HasInline      bool // it has $(REFERENCE) in its own text
	UsesSecret     bool // it is built from a reference, through $(VAR)
	MayKeepEarlier bool // it is an optional reference, and the name may have a value already
	Confidential   bool // Text holds a Secret's value that is no reference, and must not be shown

	uses []*Variable // the earlier variables that it is built from
}

// HoldsSecret reports whether the runner will put a secret in the variable.
func (v *Variable) HoldsSecret() bool { return v.IsReference || v.HasInline || v.UsesSecret }

// Inline returns the $(REFERENCE) forms in the variable's own text.
func (v *Variable) Inline() []reference.Match {
	switch {
	case !v.HasInline:
		return nil
	case v.IsLiteral():
		return Inline(v.Entry.Value)
	}
	return reference.Find(v.Text)
}

// IsLiteral reports whether the value is written in the Pod. The kubelet prefers a value to a valueFrom.
func (v *Variable) IsLiteral() bool {
	return v.Entry != nil && (v.Entry.ValueFrom == nil || v.Entry.Value != "")
}

// isOptionalReference goes by the text, because a part of the reference may be unknown. The runner decides.
func (v *Variable) isOptionalReference(earlier *Variable) bool {
	if !v.IsReference || !v.IsLiteral() || strings.Contains(v.Name, ")") { // $(…) cannot name that variable
		return false
	}
	has := func(v *Variable, option string) bool {
		return strings.Contains(v.Text, option) || v.Entry != nil && strings.Contains(v.Entry.Value, option)
	}
	// Two references cannot write to one file.
	return has(v, "optional=") && !has(v, "fields=") && (earlier == nil || !has(earlier, "destination=/") || !has(v, "destination=/"))
}

// Environment works out the container's variables. The webhook has no sources, and passes nil.
func (c *Container) Environment(sources Sources) Environment {
	var e Environment
	e.Variables, e.open = readEnvFrom(c, sources)
	e.Variables = slices.Grow(e.Variables, len(c.Env))
	for i := range c.Env {
		if v, defined := readEntry(&c.Env[i], sources); defined {
			e.Variables = append(e.Variables, v)
		}
	}

	e.last = make(map[string]*Variable, len(e.Variables))
	for i := range e.Variables {
		v := &e.Variables[i]
		if v.IsLiteral() {
			*v = e.expand(*v)
		}
		earlier := e.last[v.Name]
		v.MayKeepEarlier = (earlier != nil || e.open) && v.isOptionalReference(earlier)
		if earlier != nil {
			earlier.Live = false
			if v.MayKeepEarlier || v.From == nil && v.Entry.ValueFrom.isOptional() {
				v.uses = append(v.uses, earlier) // it stays if the source is missing
			}
		}
		v.Live, e.last[v.Name] = true, v
	}
	for i := len(e.Variables) - 1; i >= 0; i-- {
		for _, used := range e.Variables[i].uses {
			used.Live = used.Live || e.Variables[i].Live
		}
	}
	return e
}

func readEnvFrom(c *Container, sources Sources) (variables []Variable, open bool) {
	for _, from := range c.EnvFrom {
		var object Object
		if from.SecretRef != nil {
			object = Object{KindSecret, from.SecretRef.Name}
		} else if from.ConfigMapRef != nil {
			object = Object{KindConfigMap, from.ConfigMapRef.Name}
		}
		data, known := sources.lookUp(object)
		open = open || !known
		for _, key := range slices.Sorted(maps.Keys(data)) {
			variables = append(variables, fromKey(from.Prefix+key, Key{object, key}, data[key]))
		}
	}
	return variables, open
}

// readEntry reports false for an optional key that is known to be missing. The kubelet skips such an entry.
func readEntry(entry *EnvVar, sources Sources) (v Variable, defined bool) {
	v = Variable{Name: entry.Name, Entry: entry}
	if v.IsLiteral() {
		return v, true
	}
	key := entry.ValueFrom.key()
	data, known := sources.lookUp(key.Object)
	value, found := data[key.Key]
	if found {
		v = fromKey(entry.Name, key, value)
		v.Entry = entry
	}
	return v, found || !known || !entry.ValueFrom.isOptional()
}

func fromKey(name string, key Key, value string) Variable {
	isReference := reference.Is(value)
	return Variable{
		Name: name, From: &key, Text: value, Complete: true,
		IsReference: isReference, HasInline: !isReference && reference.HasInline(value), Confidential: key.Kind == KindSecret && !isReference,
	}
}

// expand works out a literal value from the variables before it.
func (e *Environment) expand(v Variable) Variable {
	template := v.Entry.Value
	v.Text, v.Complete = template, true
	if strings.Contains(template, "$") {
		var text strings.Builder
		for token := range contract.Tokens(template) {
			part, complete := token.Text(), true
			switch used := e.Used(token); {
			case used != nil:
				v.uses, v.Confidential = append(v.uses, used), v.Confidential || used.Confidential
				if part, complete = used.Text, used.Complete; used.HoldsSecret() {
					part, complete, v.UsesSecret = "", false, true
				} else if e.Expanded > MaxExpanded {
					part, complete = "", false
				}
			case token.IsUse && (e.open || IsServiceVariable(token.Name())):
				part, complete = "", false
			}
			if v.Complete = v.Complete && text.Len()+len(part) <= len(template)+maxExpansion; v.Complete {
				text.WriteString(part)
				v.Complete = complete
			}
		}
		v.Text = text.String()
		e.Expanded += max(0, len(v.Text)-len(template))
	}
	if v.Complete {
		v.IsReference = reference.Is(v.Text)
	} else {
		v.IsReference = reference.Is(v.Text + "x") // the unknown rest may complete it
	}
	v.HasInline = !v.IsReference && Inline(template) != nil
	return v
}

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

// IsServiceVariable reports whether the kubelet may define name for a Service.
func IsServiceVariable(name string) bool {
	return strings.HasSuffix(name, "_SERVICE_HOST") || strings.Contains(name, "_PORT")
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

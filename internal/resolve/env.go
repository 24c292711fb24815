package resolve

import (
	"iter"
	"slices"
	"strings"
)

// An Env is a process's environment. It keeps its order and its odd entries, so that the app gets it back as it came.
type Env struct {
	entries []string       // NAME=VALUE; empty once unset
	index   map[string]int // by name
}

// NewEnv returns an Env with a copy of the entries.
func NewEnv(entries []string) *Env {
	e := &Env{entries: slices.Clone(entries), index: make(map[string]int, len(entries))}
	for i, entry := range entries {
		if name, _, ok := strings.Cut(entry, "="); ok {
			e.index[name] = i
		}
	}
	return e
}

// Lookup returns a variable's value, and whether it is set.
func (e *Env) Lookup(name string) (value string, ok bool) {
	i, ok := e.index[name]
	if !ok {
		return "", false
	}
	return e.entries[i][len(name)+1:], true
}

// Get returns a variable's value, which is empty if it is not set.
func (e *Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// Has reports whether a variable is set.
func (e *Env) Has(name string) bool {
	_, ok := e.index[name]
	return ok
}

// Set changes a variable in its place, or adds it at the end.
func (e *Env) Set(name, value string) {
	if !e.Has(name) {
		e.index[name] = len(e.entries)
		e.entries = append(e.entries, "")
	}
	e.entries[e.index[name]] = name + "=" + value
}

// Unset removes a variable.
func (e *Env) Unset(name string) {
	if i, ok := e.index[name]; ok {
		e.entries[i] = ""
		delete(e.index, name)
	}
}

// All yields each variable's name and value.
func (e *Env) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, entry := range e.entries {
			if name, value, ok := strings.Cut(entry, "="); ok && !yield(name, value) {
				return
			}
		}
	}
}

// List returns the entries as execve takes them.
func (e *Env) List() []string {
	return slices.DeleteFunc(slices.Clone(e.entries), func(entry string) bool { return entry == "" })
}

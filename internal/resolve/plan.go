package resolve

import (
	"io/fs"
	"path"
	"slices"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/syntax"
)

// A Plan says where the references are, and what becomes of them. It is not modified once it is returned.
type Plan struct {
	in       Input
	env      *Env
	declared map[string]int // each env entry's place, from 1

	variables map[string]value // the variables that may change, by name
	arguments map[int]value    // the arguments that may change, by index
	trees     []Tree
	sites     []*site

	secretFiles map[string]bool // the paths that hold secrets, or will
	// escapedInFile has escapedIn for each file with references. Only [Use.Risk] calls those, so the runner scans no file for it.
	escapedInFile map[string]func() string

	// Rediscover carries these over.
	tempfiles map[tempfile]string // to its path
	followed  map[string]string   // the reference that each *_FILE variable's file last held
}

// A Use is one place where a reference stands.
type Use struct {
	At diag.Location
	// Reference is the zero value if it has an [Unknown] part. With a Problem, it is at most a guess.
	reference.Reference
	// Text is how a variable or an argument spells the reference. If that is malformed it may be a password, and must not be shown.
	Text string
	// Bare says that the reference is a variable's whole value, with no $(…) around it.
	Bare bool
	// Via is the file that has the reference, if a *_FILE variable points there.
	Via string
	// Target is the path of the destination or the mount that the app reads the secret from. It is empty for a variable or an argument.
	Target string
	// Place says how the secret is written there.
	Place syntax.Place
	// Problem is a diag.Diagnostic that says why the app cannot get the secret, whatever that is.
	Problem error

	escapedInFile func() string
}

// InFile reports whether the app reads the secret from a file, where a refresh can change it.
func (u Use) InFile() bool { return u.Target != "" }

// A site is a Use together with what rendering it needs.
type site struct {
	Use
	path        string      // of the file that it writes, if it has a destination
	file        fs.FileInfo // of Via
	isWholeFile bool        // it is all that a mounted file has
	// earlier is the variable's earlier value, which stays if this optional secret is not found.
	earlier value
	need    need
}

// A need says when the app gets a site's secret.
type need int

const (
	overridden need = iota // never: a later env entry has the same name
	asFallback             // only if an optional secret is not found
	always
)

// Uses returns the references that the app gets, or may get in place of an optional one.
func (p *Plan) Uses() []Use {
	uses := make([]Use, len(p.sites))
	for i, s := range p.sites {
		uses[i] = s.Use
		uses[i].escapedInFile = p.escapedInFile[s.At.File]
	}
	return uses
}

// Strays returns the bare references that are left inside longer variables and arguments. The app gets them as text.
func (p *Plan) Strays() (uses []Use) {
	find := func(at diag.Location, text string, v value) {
		if v != nil {
			text = v.withoutReferences()
		}
		for _, stray := range p.ownScope().Strays(text) {
			uses = append(uses, Use{At: at, Reference: reference.Reference{Secret: stray.Secret}, Problem: diag.Embedded(stray)})
		}
	}
	for name, text := range p.env.All() {
		find(diag.Location{Variable: name}, text, p.variables[name])
	}
	for i, arg := range p.in.Argv[:reference.BeforeBerglas(p.in.Argv)] {
		find(diag.Argument(i), arg, p.arguments[i])
	}
	return uses
}

// Requests returns one request for each version of a secret, however often it is used.
func (p *Plan) Requests() (requests []Request) {
	index := map[reference.Secret]int{}
	for _, s := range p.sites {
		if s.Problem != nil {
			continue
		}
		i, seen := index[s.Secret]
		if !seen {
			i = len(requests)
			index[s.Secret] = i
			requests = append(requests, Request{Secret: s.Secret, Optional: true})
		}
		if s.need == always && !s.Optional {
			requests[i].Optional = false
		}
	}
	return requests
}

// WithoutFiles returns the plan without its files, which take memory. The result can do everything except render those files.
func (p *Plan) WithoutFiles() *Plan {
	light := *p
	light.trees, light.escapedInFile = slices.Clone(p.trees), nil
	for i := range light.trees {
		light.trees[i].Files = nil
	}
	return &light
}

// HasVariable reports whether the input had a variable, unlike one that a secret's field has made.
func (p *Plan) HasVariable(name string) bool { return p.env.Has(name) }

// Setting returns a variable's value, unless that waits for a secret or names a file that does.
func (p *Plan) Setting(name string) string {
	text := p.env.Get(name)
	if p.variables[name].isPending() || p.secretFiles[path.Clean(text)] {
		return ""
	}
	return text
}

// isDeclared reports whether a variable of this name, if it is set, wins over a secret's field.
func (p *Plan) isDeclared(name string) bool { return p.in.Declared == nil || p.declared[name] > 0 }

package resolve

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/syntax"
	"github.com/keyferry/keyferry/internal/syntax/document"
)

// A discovery is a Plan in the making.
type discovery struct {
	*Plan
	problems diag.List
	// follows reports whether to look into the file that a variable points at.
	follows    func(name string) bool
	expansions map[string]expansion
	// known makes a variable and every $(…) of it share their sites, and so their tempfiles.
	known map[string]map[string]value // by name and text
	// earlier holds the value that a variable had before its latest optional reference.
	earlier map[string]value
	scripts map[int]*syntax.Format // the arguments that a shell will run
}

// Discover finds the references. It goes on after a problem, so that one message can list them all.
func Discover(in Input) (*Plan, diag.List) {
	p := &Plan{in: in, tempfiles: map[tempfile]string{}, followed: map[string]string{}}
	d := discover(p, func(name string) bool { return strings.HasSuffix(name, contract.FileSuffix) })
	return p, append(d.problems, p.inspectMounts()...)
}

// IsRelevant reports whether Discover may find a reference through a key of a Secret or a ConfigMap, as a variable or as a file.
// A caller may leave the other keys out of its Input.
func IsRelevant(key, value string) bool {
	withPrefix := contract.FileSuffix[:max(0, len(contract.FileSuffix)-len(key))] + key // envFrom may add one
	mayNameFile := strings.HasSuffix(withPrefix, contract.FileSuffix)
	return mayNameFile || document.MayHaveReference(value)
}

// Rediscover reads the files again under a running app. Tempfiles keep their paths. A *_FILE variable
// that led to no reference before is not followed now, because the app may have written that file.
func (p *Plan) Rediscover() (*Plan, diag.List) {
	next := &Plan{in: p.in, tempfiles: maps.Clone(p.tempfiles), followed: maps.Clone(p.followed)}
	next.in.Held = nil
	return next, discover(next, func(name string) bool { return p.followed[name] != "" }).problems
}

func discover(p *Plan, follows func(name string) bool) *discovery {
	p.env = NewEnv(p.in.Env)
	p.variables, p.arguments, p.declared = map[string]value{}, map[int]value{}, map[string]int{}
	for i, name := range p.in.Declared {
		p.declared[name] = i + 1
	}
	d := &discovery{
		Plan: p, follows: follows,
		expansions: map[string]expansion{}, known: map[string]map[string]value{}, earlier: map[string]value{},
	}
	d.findSecretFiles()
	d.readMounts()
	d.readVariables()
	d.readArguments()
	d.dropOverridden()
	d.placeDestinations()
	for _, s := range d.sites {
		if s.Problem != nil {
			d.problems = append(d.problems, diag.From(s.Problem).At(s.At))
		}
	}
	return d
}

func (d *discovery) readVariables() {
	d.readVariableHelpers()
	for name, text := range d.env.All() {
		if d.in.Data.Resolved[name] || d.in.Data.Digests.matchVariable(name, text) {
			continue
		}
		if v := d.valueOf(name, text); v != nil {
			d.variables[name] = v
		}
	}
}

func (d *discovery) readArguments() {
	d.scripts = syntax.Scripts(d.in.Argv)
	d.readArgumentHelpers()
	for i, arg := range d.in.Argv {
		if _, helped := d.arguments[i]; helped {
			continue
		}
		if d.in.Data.Arguments || d.in.Data.Digests.Match(arg) {
			d.arguments[i] = data(arg)
		} else if reference.HasInline(arg) {
			d.arguments[i] = d.findInline(diag.Argument(i), plain(arg), d.formatOfArgument(i), d.ownScope())
		}
	}
}

func (d *discovery) formatOfArgument(i int) *syntax.Format { return cmp.Or(d.scripts[i], syntax.Value) }

// valueOf returns the parts of a variable's text, or nil if it is ordinary.
func (d *discovery) valueOf(name, text string) value {
	if contract.IsEngineVariable(name) {
		return data(text)
	}
	// A helper whose text differs belongs to an entry that a later valueFrom has overridden.
	e, helped := d.expansions[name]
	helped = helped && e.text == text
	if helped && e.value.holdsSecret() {
		return e.value // what is built from a secret is data, even if it starts as a reference does
	}
	if v := d.known[name][text]; v != nil {
		return v
	}
	isData := d.in.Data.Variables[name] || helped && e.value.hasData()
	scope := d.scopeOf(name)
	isList := scope == reference.AllBare && !helped && reference.Is(text) && reference.HasMore(text)
	var v value
	switch s := d.findWhole(name, text, isData || isList); {
	case s != nil:
		v = value{{text: text, site: s, scanned: true}}
	case helped:
		return e.value
	case isData:
		return data(text)
	default:
		v = d.findInline(diag.Location{Variable: name}, plain(text), syntax.Value, scope)
	}
	if !v.isScanned() {
		return nil
	}
	if own := v.ownSite(); own != nil && own.Optional && !own.AllFields {
		own.earlier = d.earlier[name]
	}
	if d.known[name] == nil {
		d.known[name] = map[string]value{}
	}
	d.known[name][text] = v
	return v
}

// findWhole returns the site of a variable that is a bare reference, or that points at a file which is one. It is nil for any other.
func (d *discovery) findWhole(name, text string, isOnlyPath bool) *site {
	at := diag.Location{Variable: name}
	if reference.Is(text) && !isOnlyPath {
		ref, err := reference.Parse(text)
		s := d.addSite(at, text, reference.Match{Reference: ref, Err: err})
		s.Bare = true
		return s
	}
	content, isInImage := d.follow(name, text)
	if !reference.IsFile(content) || d.in.Data.Digests.Match(content) {
		return nil
	}
	d.followed[name] = content
	ref, err := reference.ParseFileVariable(content)
	s := d.addSite(at, "", reference.Match{Reference: ref})
	s.Via = path.Clean(text)
	s.file, _ = fs.Stat(d.in.locate(text))
	switch {
	case isInImage:
		s.Problem = diag.Errorf(diag.FileNotResolved, "the file that it points at has a reference, and is not in a Secret or a ConfigMap").
			WithFix("set the variable to that reference, with the option destination=tempfile")
	case err != nil && reference.HasMore(content):
		s.Problem = diag.Errorf(diag.FileNotResolved, "the file that it points at has more than a reference").
			WithFix("name its volume in the Pod's annotation %s", contract.FilesAnnotation)
	case err != nil:
		s.Problem = diag.MalformedInFile(err)
	}
	return s
}

// follow returns the content of the small file that a *_FILE variable points at. If the file is gone, it returns its last reference.
func (d *discovery) follow(name, file string) (content string, isInImage bool) {
	if !d.follows(name) || d.secretFiles[path.Clean(file)] || d.in.isHeld(file) {
		return "", false
	}
	follows, isInImage := d.in.mayFollow(file)
	if !follows {
		return "", false
	}
	fsys, base := d.in.locate(file)
	// LOG_FILE may be a pipe or a device, which blocks or loses data if it is read.
	info, err := fs.Stat(fsys, base)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > reference.MaxFileBytes {
		return d.followed[name], isInImage
	}
	data, _ := fs.ReadFile(fsys, base)
	return cmp.Or(string(data), d.followed[name]), isInImage
}

// locate returns where to open a path that a variable holds.
func (in Input) locate(file string) (fsys fs.FS, name string) {
	if in.DirFS == nil {
		return in.FS, in.fsPath(file)
	}
	dir, name := path.Split(file)
	return in.DirFS(cmp.Or(dir, ".")), name
}

// fsPath returns the name that FS has for a path.
func (in Input) fsPath(file string) string {
	if !path.IsAbs(file) {
		file = path.Join("/", in.Dir, file)
	}
	return cmp.Or(path.Clean(file)[1:], ".")
}

// addSite adds a reference. text is how a variable or an argument spells it.
func (d *discovery) addSite(at diag.Location, text string, m reference.Match) *site {
	s := &site{Use: Use{At: at, Text: text}}
	s.Place.Write = syntax.Encoder(m.InPlace())
	d.sites = append(d.sites, s)
	if strings.Contains(text, Unknown) {
		return s
	}
	s.Reference = m.Reference
	if m.Err != nil {
		s.Problem = diag.Malformed(m.Err)
	}
	if stray, ok := errors.AsType[reference.StrayError](m.Err); ok {
		s.Secret = stray.Secret
	}
	return s
}

// dropOverridden works out when each site is needed, and forgets those that never reach the app.
func (d *discovery) dropOverridden() {
	for _, v := range d.variables {
		v.require(always)
	}
	for _, v := range d.arguments {
		v.require(always)
	}
	d.sites = slices.DeleteFunc(d.sites, func(s *site) bool { return s.need == overridden })
}

func (v value) require(level need) {
	for _, s := range v.sites() {
		if s.need < level {
			s.need = level
			s.earlier.require(asFallback)
		}
	}
}

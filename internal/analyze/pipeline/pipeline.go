// Package pipeline advises on the templates of Tekton and Argo Workflows.
//
// The webhook sees a Pod with the parameters filled in, and cannot tell who wrote a reference. A template shows that.
package pipeline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/objects"
	"github.com/keyferry/keyferry/internal/pod"
)

// hasParameter reports whether an engine or its trigger will put text of its own choice into this text.
var hasParameter = regexp.MustCompile(`\{\{|\$\((params|inputs|tasks|steps|context|tt)[.\[]`).MatchString

// ParameterFix is for a reference that comes from a parameter, in whole or in part.
const ParameterFix = "write each reference in full, in a variable of its own, and let the step choose among those; " +
	"only if no outsider can set the parameter, name its variable in " + contract.EnvAnnotation + " yourself"

const moveFix = "put the reference in a variable, name that in " + contract.EnvAnnotation + ", and write "

// Advice is what a template adds to the analysis of its Pod.
type Advice struct {
	// Env is the value for keyferry/env, if the template lacks one and that is all that it needs.
	Env string

	problems diag.List
	names    []string // the variables that the author wrote as references
	replaces bool     // the problems stand in for the webhook's reference-not-named
}

// Advise examines a template, with the analysis of its Pod. It has nothing to say of other workloads.
func Advise(t *objects.Template, a *inject.Analysis) (advice Advice) {
	if t.Pipeline == nil || t.Pipeline.IsRendered {
		return advice
	}
	_, annotated := t.Pod.Annotations()[contract.EnvAnnotation]
	for _, c := range a.Containers {
		if c.Reason == inject.Skipped || c.Reason == inject.OurOwn || c.Reason == inject.RunsBerglas {
			continue
		}
		if annotated || !c.HasData() {
			advice.findReadParameters(c)
		} else {
			advice.findReferences(c, t.Pod)
			advice.findInScript(c, t)
		}
	}
	if advice.names != nil {
		advice.suggest(t)
	}
	return advice
}

// Revise returns the webhook's diagnostics with the advice in place of those that it improves on.
func (a *Advice) Revise(problems diag.List) diag.List {
	problems = slices.DeleteFunc(slices.Clone(problems), func(d diag.Diagnostic) bool {
		return d.Code == diag.ReferenceNotNamed && a.replaces || d.Code == diag.ReferenceMalformed && a.IsOpen(d.Location)
	})
	return append(problems, a.problems...)
}

// IsOpen reports whether a parameter completes the text at a place, which therefore cannot be judged yet.
func (a *Advice) IsOpen(at diag.Location) bool {
	return slices.ContainsFunc(a.problems, func(d diag.Diagnostic) bool { return d.Code == diag.ParameterRead && d.Location == at })
}

func (a *Advice) findReadParameters(c *inject.Container) {
	read := diag.Warningf(diag.ParameterRead, "it has a parameter and is read for references, so whoever sets that can name a secret").
		WithFix("unless only you can set it, list in %s just the variables that have no parameter", contract.EnvAnnotation)
	env := c.Environment(c.Named)
	for v := range env.Live() {
		if !v.IsData && hasParameter(v.Text) {
			a.problems = append(a.problems, read.At(c.Variable(v.Name)))
		}
	}
	for i, arg := range c.OwnArgv() {
		if hasParameter(arg) {
			a.problems = append(a.problems, read.At(c.Argument(i)))
		}
	}
}

// findReferences sorts the references of a Pod with no annotation into those that can be named, and those that must change first.
func (a *Advice) findReferences(c *inject.Container, p *pod.Pod) {
	deny := func(at diag.Location, cause, fix string) {
		a.problems = append(a.problems, diag.Errorf(diag.ReferenceNotNamed, "%s", cause).WithFix("%s", fix).At(at))
		a.replaces = true
	}
	env, references := c.Environment(nil), inject.ReferenceVariables(c.Container)
	for v := range env.Live() {
		isReference := slices.Contains(references, v.Name)
		switch {
		case (v.IsReference || v.HasInline) && hasParameter(v.Name+v.Text):
			deny(c.Variable(v.Name), "it has a reference and a parameter, so whoever sets that could name a secret", ParameterFix)
		case isReference && takesOthersText(p, v.Name):
			deny(c.Variable(v.Name), "it has a reference, and another entry of its name in the Pod may take an outsider's text",
				"rename one of them")
		case isReference:
			a.names = append(a.names, v.Name)
		}
	}
	withoutEnv := *c.Container
	withoutEnv.Env = nil
	mayBecomeOne := func(arg string) bool { return hasParameter(arg) && pod.Inline(arg) != nil }
	if inject.HasWellFormedReference(&withoutEnv) || slices.ContainsFunc(c.Argv(), mayBecomeOne) {
		deny(c.Location(), "it has a reference in an argument, a probe or a hook, where a pipeline's Pod has only data",
			moveFix+`$(NAME) in an argument, or "$NAME" in a shell`)
	}
}

// takesOthersText looks at every container, since the annotation names a variable in all of them.
func takesOthersText(p *pod.Pod, name string) bool {
	for c := range p.Containers() {
		for _, v := range c.Env {
			if v.Name == name && (hasParameter(v.Value) || v.ValueFrom != nil && !v.IsFromKey()) {
				return true
			}
		}
	}
	return false
}

// findInScript only warns, because an engine passes a script in a form that the webhook does not read.
func (a *Advice) findInScript(c *inject.Container, t *objects.Template) {
	if inject.HasWellFormedReference(&pod.Container{Args: []string{t.Pipeline.Scripts[c.Name]}}) {
		d := diag.Warningf(diag.ReferenceEmbedded, "a reference in a script is not resolved").WithFix(moveFix + `"$NAME" in the script`)
		a.problems = append(a.problems, d.At(c.Location()))
	}
}

var listIndex = regexp.MustCompile(`/(\d+)\b`)

// suggest says which annotation to add, and where.
func (a *Advice) suggest(t *objects.Template) {
	slices.Sort(a.names)
	value := strings.Join(slices.Compact(a.names), ",")
	place := strings.ReplaceAll(listIndex.ReplaceAllString(t.Pipeline.Holder+"/metadata/annotations", "[$1]"), "/", ".")[1:]
	d := diag.Errorf(diag.ReferenceNotNamed, "it has references, and a pipeline's Pod must name the variables that hold them")
	more := t.Pipeline.MoreVariables
	if t.Pipeline.IsStepAction {
		d.Severity = diag.Warning // its Tasks may have the annotation
		place, more = "each Task that uses it, beside that Task's own names", "another step"
	}
	d = d.WithFix("add %s: %q to %s", contract.EnvAnnotation, value, place)
	if more != "" {
		d.Fix += ", unless " + more + " gives one of those names a parameter"
	}
	// The annotation would turn any other reference into data, with no further word.
	if !a.replaces && more == "" && !t.Object.HasStrayReference() {
		a.Env = value
	}
	a.problems, a.replaces = append(a.problems, d), true
}

// CheckWrappable finds the containers that cannot be wrapped in a template, before the engine has filled it in.
// The runner's flags and helpers would describe other text than the Pod gets.
func CheckWrappable(t *objects.Template, a *inject.Analysis) (problems diag.List) {
	if t.Pipeline == nil {
		return nil
	}
	for _, c := range a.Containers {
		if c.Decision != inject.Wrap {
			continue
		}
		if cause, fix := hazard(t.Pipeline, c); cause != "" {
			d := diag.Errorf(diag.ParameterRead, "it cannot be wrapped safely before the Pod is made, because %s", cause).
				WithFix("%s, or leave this object to the webhook", fix)
			problems = append(problems, d.At(c.Location()))
		}
	}
	return problems
}

func hazard(p *objects.Pipeline, c *inject.Container) (cause, fix string) {
	if !c.HasData() {
		return "all of its text would be read, parameters included", "list its references' variables in " + contract.EnvAnnotation
	}
	if p.MoreVariables != "" {
		return p.MoreVariables + " adds variables, which the runner would read for references", "write them in the container"
	}
	for _, v := range c.WrappedEnv() {
		switch {
		case hasParameter(v.Name):
			return "a variable's name has a parameter", "write the name in full"
		case c.Named[v.Name] && hasParameter(v.Value):
			return contract.EnvAnnotation + " names a variable that has a parameter", "write that variable in full"
		case contract.IsHelper(v.Name) && hasParameter(v.Value):
			return "one value or argument has both a parameter and a $(VAR) that may be a secret",
				"put the parameter in a variable of its own, and use that"
		}
	}
	return "", ""
}

package analyze

import (
	"regexp"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/reference"
)

// Spring Cloud GCP has its own grammar for sm://, which the app reads itself:
// SECRET, SECRET/VERSION and PROJECT/SECRET/VERSION, also after sm@.
var (
	springForm    = regexp.MustCompile(`^\s*(?:sm@[\w/-]+|sm://[\w-]+|sm://[\w-]+/[\w-]+/(?:\d+|latest))\s*$`)
	springVersion = regexp.MustCompile(`^(?:\d+|latest)$`)

	placeholder      = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)
	wholePlaceholder = regexp.MustCompile(`^\$\{([A-Z_][A-Z0-9_]*)\}$`)
)

const (
	skipFix        = "if the app reads it itself, list the container in " + contract.SkipAnnotation
	springFix      = "Keyferry's form is sm://PROJECT/SECRET#VERSION; " + skipFix
	placeholderFix = "fill it in before you deploy, as with envsubst; the kubelet expands only $(VAR)"
)

// isSpring reports whether a well-formed reference is more likely Spring's SECRET/VERSION than our PROJECT/SECRET.
func isSpring(ref reference.Reference) bool {
	return isLatestSecret(ref.Secret) && ref.Options == reference.Options{} && springVersion.MatchString(ref.Secret.Name)
}

func isLatestSecret(s reference.Secret) bool {
	return s.Scheme() == reference.SecretManager && s.Version == reference.Latest
}

// doubt is the verdict on a reference that the runner will try. It may not be what its author meant.
func doubt(ref reference.Reference) diag.Diagnostic {
	switch {
	case isSpring(ref):
		return diag.Warningf(diag.SpringReference,
			"it looks like Spring's sm://SECRET/VERSION, and Keyferry reads it as the secret %q in the project %q",
			ref.Secret.Name, ref.Secret.Project).
			WithFix("write sm://PROJECT/%s#%s; "+skipFix, ref.Secret.Project, ref.Secret.Name)
	case placeholder.MatchString(ref.Secret.Name + " " + ref.Key + " " + ref.Destination + " " + ref.Prefix):
		return diag.Warningf(diag.PlaceholderUnfilled, "the reference has an unfilled ${PLACEHOLDER}").WithFix(placeholderFix)
	case ref.Optional && ref.Key == "" && isLatestSecret(ref.Secret):
		return diag.Warningf(diag.OptionalNeedsGrant,
			"with grants on single secrets, a missing secret is denied, and stops the app despite optional=true").WithFix(diag.OptionalFix)
	}
	return diag.Diagnostic{Severity: diag.OK}
}

// problemOf returns why the runner would not resolve a use, with the best fix that its text suggests.
func problemOf(u Use) diag.Diagnostic {
	d := diag.From(u.Problem)
	d.Severity = diag.Error // also where the runner lets the app start with the text
	isMalformed := u.Bare && d.Code == diag.ReferenceMalformed
	switch {
	case isMalformed && placeholder.MatchString(u.Text):
		return d.WithFix("it has an unfilled ${PLACEHOLDER}: " + placeholderFix)
	case isMalformed && springForm.MatchString(u.Text):
		return d.WithFix("it may be Spring's: " + springFix)
	}
	return d
}

func isSpringAt(value string) bool {
	return strings.Contains(value, "sm@") && springForm.MatchString(value)
}

func mayBeMistake(value string) bool { return isSpringAt(value) || wholePlaceholder.MatchString(value) }

// mistakes warns of the variables that are no reference of ours, but were probably meant to get a secret.
func (w *Workload) mistakes() (findings []Finding) {
	spring := diag.Warningf(diag.SpringReference, "it looks like Spring's sm@SECRET, which Keyferry leaves as text").WithFix(springFix)
	unfilled := diag.Warningf(diag.PlaceholderUnfilled, "its value is an unfilled ${PLACEHOLDER}").WithFix(placeholderFix)
	for _, c := range w.Containers {
		if c.reason == inject.Skipped {
			continue
		}
		for _, v := range c.Variables {
			if c.IsData(v) {
				continue
			}
			f := w.finding(diag.Location{Container: c.Name, Variable: v.Name}, v.From)
			if isSpringAt(v.Value) {
				findings = append(findings, f.with(spring))
			} else if c.isUnfilled(v) {
				findings = append(findings, f.with(unfilled))
			}
		}
	}
	return findings
}

// isUnfilled reports whether a value is ${NAME}, with no other variable of that name for the app to put there.
func (c *Container) isUnfilled(v *Variable) bool {
	match := wholePlaceholder.FindStringSubmatch(v.Value)
	return match != nil && (match[1] == v.Name || !c.Defines(match[1]))
}

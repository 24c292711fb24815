package diag

import (
	"errors"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/reference"
)

// Malformed reports a reference that cannot be read. err is package reference's, and quotes nothing.
func Malformed(err error) Diagnostic {
	if stray, ok := errors.AsType[reference.StrayError](err); ok {
		return Errorf(ReferenceStray, "%v", stray).WithFix("write it as %s", stray.Form())
	}
	return Errorf(ReferenceMalformed, "malformed reference: %v", err)
}

// MalformedInFile is Malformed for the file that a *_FILE variable points at.
func MalformedInFile(err error) Diagnostic {
	return Errorf(ReferenceMalformed, "malformed reference in the file that it points at: %v", err)
}

// Conflict reports one of the references that write different secrets to path.
func Conflict(path string) Diagnostic {
	return Errorf(DestinationConflict, "these write different secrets to %q", path).WithFix("give each its own destination")
}

// Embedded reports a bare reference inside a Pod's own longer text. It is not resolved there, because
// the program may want the name itself, and would print the secret in its error.
func Embedded(stray reference.StrayError) Diagnostic {
	return Errorf(ReferenceEmbedded, "a bare reference in the Pod's own longer text is not resolved").
		WithFix("write it as %s, or if the program wants that text, annotate the Pod with %s: \"NAME,NAME\", "+
			"listing the variables that are references", stray.Form(), contract.EnvAnnotation)
}

// HandlerFix says how a probe or a hook gets a secret.
const HandlerFix = `put it in a variable, and use an exec command with sh -c and "$VAR"`

// InHandler reports a bare reference in a probe or a hook.
func InHandler() Diagnostic {
	return Errorf(ReferenceEmbedded, "a bare reference in a probe or a hook is not resolved").WithFix(HandlerFix)
}

// OptionalFix says how an optional secret can work with grants on single secrets.
const OptionalFix = "create the secret with no version and grant that, or grant the role on its project"

// RunsBerglas is for a reference that berglas exec, which the container keeps, cannot resolve.
func RunsBerglas() Diagnostic {
	return Errorf(ContainerRunsBerglas, "the container runs berglas exec, which resolves only a variable's whole value").
		WithFix("take berglas exec out of its command")
}

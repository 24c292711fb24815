// Package diag is how every part of Keyferry reports a problem: a stable code for
// programs, and a place, a cause and a fix for people.
//
// A diagnostic holds names. It never holds a secret, an env value or an argument.
package diag

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A Severity says how serious a diagnostic is. Its values appear in JSON output.
type Severity string

// An Error denies a Pod, stops a start, or makes a command exit with 1.
const (
	OK      Severity = "ok"
	Warning Severity = "warn"
	Error   Severity = "fail"
)

// A Diagnostic is one problem. It is comparable, and it is an error.
type Diagnostic struct {
	Code     Code
	Severity Severity
	Location Location
	Cause    string
	Fix      string // may be empty; commands to paste go on lines of their own
	// IsDenial goes with TokenUnavailable. It tells IAM's answer from an outage, though both are retried.
	IsDenial bool
}

// Errorf returns a diagnostic of severity Error with the given cause.
func Errorf(code Code, format string, args ...any) Diagnostic {
	return Diagnostic{Code: code, Severity: Error, Cause: fmt.Sprintf(format, args...)}
}

// Warningf returns a diagnostic of severity Warning with the given cause.
func Warningf(code Code, format string, args ...any) Diagnostic {
	return Diagnostic{Code: code, Severity: Warning, Cause: fmt.Sprintf(format, args...)}
}

// From returns the diagnostic in err. Any other error gets the code Internal.
func From(err error) Diagnostic {
	if d, ok := errors.AsType[Diagnostic](err); ok {
		return d
	}
	return Errorf(Internal, "%v", err)
}

// Is reports whether err is a diagnostic with one of the codes.
func Is(err error, codes ...Code) bool {
	d, ok := errors.AsType[Diagnostic](err)
	return ok && slices.Contains(codes, d.Code)
}

// WithFix returns d with the given fix.
func (d Diagnostic) WithFix(format string, args ...any) Diagnostic {
	d.Fix = fmt.Sprintf(format, args...)
	return d
}

// At returns d with the given location.
func (d Diagnostic) At(l Location) Diagnostic {
	d.Location = l
	return d
}

// Message returns "CAUSE; FIX [CODE]". The code ends the first line, so that commands below it can be pasted.
func (d Diagnostic) Message() string {
	text := d.Cause
	if d.Fix != "" {
		text += "; " + d.Fix
	}
	first, _, _ := strings.Cut(text, "\n")
	return first + " [" + string(d.Code) + "]" + text[len(first):]
}

// Located returns "LOCATION: CAUSE", or only the cause if there is no location.
func (d Diagnostic) Located() string {
	if place := d.Location.String(); place != "" {
		return place + ": " + d.Cause
	}
	return d.Cause
}

func (d Diagnostic) Error() string {
	d.Cause = d.Located()
	return d.Message()
}

// A Location says where a problem is. The zero value means the whole object.
type Location struct {
	Annotation string
	Container  string
	Variable   string
	Part       string // of the container, in our own words, such as "argument 2"
	File       string // as the app sees it
	Line       int    // in File, from 1
	Secret     string // the reference that was being resolved, without its options
}

// Argument returns the location of argv[index], where argv is a container's command and then its args.
func Argument(index int) Location { return Location{Part: fmt.Sprint("argument ", index)} }

// String cuts names to their legal lengths, because the API server validates them only after admission.
func (l Location) String() string {
	var parts []string
	add := func(format, value string) {
		if value != "" {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add("annotation %.317q", l.Annotation)
	add("container %.63q", l.Container)
	add("variable %.253q", l.Variable)
	add("%s", l.Part)
	add("file %q", l.File)
	if l.Line > 0 {
		add("line %s", strconv.Itoa(l.Line))
	}
	return strings.Join(parts, ", ")
}

// A List is the diagnostics of one Pod or one start.
type List []Diagnostic

// maxKept bounds the memory of a List. Warnings get half, so that they cannot crowd out an error.
const maxKept = 2000

// With appends diagnostics until the list is full.
func (list List) With(more ...Diagnostic) List {
	for _, d := range more {
		if len(list) < maxKept/2 || len(list) < maxKept && d.Severity == Error {
			list = append(list, d)
		}
	}
	return list
}

// Errors returns the diagnostics of severity Error.
func (list List) Errors() List { return list.only(Error) }

// Warnings returns the diagnostics of severity Warning.
func (list List) Warnings() List { return list.only(Warning) }

func (list List) only(severity Severity) (kept List) {
	for _, d := range list {
		if d.Severity == severity {
			kept = append(kept, d)
		}
	}
	return kept
}

// maxListed bounds the length of a denial.
const maxListed = 200

// String returns the list as a denial shows it, one diagnostic to a line.
func (list List) String() string {
	if len(list) == 1 {
		return list[0].Error()
	}
	var b strings.Builder
	if len(list) >= maxKept/2 {
		b.WriteString("at least ")
	}
	fmt.Fprintf(&b, "%d faults:", len(list))
	for _, d := range list[:min(len(list), maxListed)] {
		b.WriteString("\n- " + d.Error())
	}
	if len(list) > maxListed {
		fmt.Fprintf(&b, "\nand %d more; keyferry check lists them", len(list)-maxListed)
	}
	return b.String()
}

// Printable escapes control characters, so that a name in a manifest cannot forge a line or steer the terminal.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if quoted := strconv.QuoteRune(r); unicode.IsControl(r) {
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

package inject

import (
	"fmt"
	"strings"
)

// maxListed bounds a denial and the warnings. Names are cut to their legal lengths too, since the API server checks them only later.
const maxListed = 200

// A Fault is one reason to deny a Pod.
type Fault struct {
	Container string // empty for the Pod as a whole
	Variable  string // empty for the container as a whole
	Problem   string // the cause and the way out

	value string // the text at fault, to tell whether an update has touched it; never shown
}

// Place names the container and the variable. Unlike Problem, it is fit for a log.
func (f Fault) Place() string {
	switch {
	case f.Container == "":
		return "Pod"
	case f.Variable == "":
		return fmt.Sprintf("container %.63q", f.Container)
	default:
		return fmt.Sprintf("container %.63q, variable %.253q", f.Container, f.Variable)
	}
}

func (f Fault) String() string { return f.Place() + ": " + f.Problem }

// Faults are all the reasons to deny a Pod.
type Faults []Fault

// String gives one fault a line.
func (faults Faults) String() string {
	if len(faults) == 1 {
		return faults[0].String()
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%d faults:", len(faults))
	for _, f := range faults[:min(len(faults), maxListed)] {
		b.WriteString("\n- " + f.String())
	}
	if len(faults) > maxListed {
		fmt.Fprintf(&b, "\nand %d more; keyferry check lists them all", len(faults)-maxListed)
	}
	return b.String()
}

func (r *Result) fault(container, variable, format string, args ...any) {
	r.Faults = append(r.Faults, Fault{Container: container, Variable: variable, Problem: fmt.Sprintf(format, args...)})
}

func (r *Result) warn(format string, args ...any) {
	if len(r.Warnings) < maxListed {
		r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
	}
}

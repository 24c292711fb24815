package inject

import "github.com/keyferry/keyferry/internal/reference"

// checkReferences reports the references that the runner would refuse.
func (m *mutation) checkReferences(t *target) {
	for v := range t.env.references() {
		if problem := v.problem(); problem != "" {
			m.Faults = append(m.Faults, Fault{Container: t.Name, Variable: v.Name, Problem: problem, value: v.text})
		}
	}
}

// problem says what is wrong with a reference, as far as the Pod shows it.
func (v *variable) problem() string {
	switch {
	case v.usesSecret:
		return "a reference cannot be built from a secret; write out the part that comes from $(…)"
	case !v.complete:
		return ""
	}
	if _, err := reference.Parse(v.text); err != nil {
		return "malformed reference: " + err.Error()
	}
	return ""
}

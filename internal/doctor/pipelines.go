package doctor

import (
	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/register"
)

// findUnnamed returns the Pods that this release's webhook would deny for want of keyferry/env, whichever release admitted them.
// Those that have finished count too, since the next run will be like them.
func findUnnamed(findings []analyze.Finding, isSent map[string]bool) (pods []string) {
	for _, f := range findings {
		name := f.Namespace + "/" + f.Object
		if f.Code == diag.ReferenceNotNamed && isSent[name] {
			pods = append(pods, name)
		}
	}
	return pods
}

// sends reports whether the registration's selectors take a Pod.
func (e *exam) sends(namespaceLabels, podLabels map[string]string) bool {
	return e.mutating == nil || register.Selects(e.mutating, namespaceLabels, podLabels)
}

// pipelinesAreNamed names no variable, since an outsider may have written the reference in it.
func (e *exam) pipelinesAreNamed() *Result {
	if len(e.unnamed) == 0 {
		return ok()
	}
	return fail(diag.ReferenceNotNamed,
		"this release denies Pods like these, which have a reference and no "+contract.EnvAnnotation+"\n"+listed(e.unnamed),
		"annotate each pipeline with "+contract.EnvAnnotation+
			`, listing only the variables in which you wrote a reference, or "" for none. `+
			"For Tekton and Argo Workflows, keyferry check -f FILE prints the annotation")
}

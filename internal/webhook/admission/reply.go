package admission

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/internal/diag"
)

const (
	// The API server may cut a longer warning, and stops at 4 kB in all.
	maxWarningLength = 255
	maxWarnings      = 15
)

// A reply is an AdmissionReview without its request, whose types would slow the first encoding.
type reply struct {
	metav1.TypeMeta
	Response *admissionv1.AdmissionResponse `json:"response"`
}

// newReply answers req in its own version. v1 requires apiVersion, kind and uid; v1beta1 takes them too.
func newReply(apiVersion string, req *Request, d Decision) *reply {
	response := &admissionv1.AdmissionResponse{
		UID:              req.UID,
		Allowed:          len(d.Denial) == 0,
		Warnings:         fitWarnings(d.Warnings),
		AuditAnnotations: d.AuditAnnotations,
	}
	switch {
	case !response.Allowed:
		var causes []metav1.StatusCause // the API server passes these on to its client
		for _, code := range codes(d.Denial) {
			causes = append(causes, metav1.StatusCause{Type: metav1.CauseType(code)})
		}
		response.Result = &metav1.Status{
			Status:  metav1.StatusFailure,
			Code:    http.StatusForbidden,
			Reason:  metav1.StatusReasonForbidden,
			Message: d.Denial.String(),
			Details: &metav1.StatusDetails{Causes: causes},
		}
	case len(d.Patch) > 0 && !req.Route.Validate:
		response.Patch, response.PatchType = d.Patch, new(admissionv1.PatchTypeJSONPatch)
	}
	return &reply{metav1.TypeMeta{APIVersion: apiVersion, Kind: reviewKind}, response}
}

// codes lists a denial's codes, each once.
func codes(denial diag.List) (codes []diag.Code) {
	for _, d := range denial {
		if !slices.Contains(codes, d.Code) {
			codes = append(codes, d.Code)
		}
	}
	return codes
}

// fitWarnings keeps warnings within what the API server passes on. The API server would drop one that has a control character.
func fitWarnings(warnings diag.List) []string {
	var fitted []string
	for i, d := range warnings {
		if i == maxWarnings {
			return append(fitted, fmt.Sprintf("and %d more warnings", len(warnings)-i))
		}
		warning := d.Error()
		if len(warning) > maxWarningLength {
			end := "... [" + string(d.Code) + "]"
			warning = strings.ToValidUTF8(warning[:maxWarningLength-len(end)], "") + end
		}
		fitted = append(fitted, strings.Join(strings.FieldsFunc(warning, unicode.IsControl), " "))
	}
	return fitted
}

// Package admission speaks HTTP and AdmissionReview, v1 and v1beta1, and leaves
// every decision to a Reviewer. It knows nothing of Pods or secrets.
package admission

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keyferry/keyferry/internal/diag"
)

// A Reviewer decides on a request. An error or a panic denies it, unless it is a plain update.
// When ctx ends, it must stop waiting for anything and decide with what it has.
type Reviewer interface {
	Review(ctx context.Context, req *Request) (Decision, error)
}

// A Request is the question in a review. Both versions have these fields. It must not be kept once it is answered.
type Request struct {
	UID         types.UID               `json:"uid"`
	Kind        metav1.GroupVersionKind `json:"kind"`
	SubResource string                  `json:"subResource"`
	Name        string                  `json:"name"`
	Namespace   string                  `json:"namespace"`
	Operation   admissionv1.Operation   `json:"operation"`

	// Object is the object under review. OldObject is what an update replaces. Each is from Config.NewObject, or nil for a null.
	Object    any `json:"object"`
	OldObject any `json:"oldObject"`
	// Unreadable, if not nil, says why the objects could not be decoded. They must not be used then.
	Unreadable error `json:"-"`
	Route      Route `json:"-"`
}

// A Decision is the answer to a Request. The zero value allows it unchanged.
type Decision struct {
	Denial           diag.List // if not empty, the request is denied for these reasons
	Patch            []byte    // a JSON Patch; a denial or a validating review drops it
	Warnings         diag.List
	AuditAnnotations map[string]string

	// Name and Summary go to the log, so they hold nothing of the object except names.
	Name    string
	Summary string
}

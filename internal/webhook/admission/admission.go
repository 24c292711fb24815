// Package admission speaks HTTP and AdmissionReview, v1 and v1beta1, and leaves
// every decision to a Reviewer. It knows nothing of Pods or secrets.
package admission

import (
	"context"
	"errors"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keyferry/keyferry/internal/decode"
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

const (
	reviewKind     = "AdmissionReview"
	versionV1      = "admission.k8s.io/v1"
	versionV1beta1 = "admission.k8s.io/v1beta1"

	// maxNamesBytes bounds what the reply and the log repeat. A name is validated only after admission, so this is generous.
	maxNamesBytes = 64 << 10
)

type wireReview struct {
	metav1.TypeMeta
	Request Request `json:"request"`
}

// skipped takes the place of an object that is not to be decoded.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func newSkipped() any { return new(skipped) }

// decodeReview reads a review and its objects in one pass. If only an object is at fault, the review still gets an answer.
func decodeReview(decoder decode.Decoder, body []byte, newObject func() any) (*wireReview, error) {
	review := &wireReview{Request: Request{Object: newObject(), OldObject: newObject()}}
	if objectErr := decoder.Unmarshal(body, review); objectErr != nil {
		// The decoder has stopped, perhaps before the uid.
		review = &wireReview{Request: Request{Object: newSkipped(), OldObject: newSkipped(), Unreadable: withinObject(objectErr)}}
		if err := decoder.Unmarshal(body, review); err != nil {
			return nil, describeJSONError(err)
		}
	}
	req := &review.Request
	switch {
	case review.Kind != reviewKind:
		return nil, errors.New("the body's kind is not " + reviewKind)
	case review.APIVersion != versionV1 && review.APIVersion != versionV1beta1:
		return nil, errors.New("the review's apiVersion is neither " + versionV1 + " nor " + versionV1beta1)
	case req.UID == "":
		return nil, errors.New("the review has no request, or that has no uid")
	case len(req.UID)+len(req.Name)+len(req.Namespace)+len(req.Operation)+len(req.Kind.Kind) > maxNamesBytes:
		return nil, errors.New("the review's uid or names are longer than any API server's")
	}
	return review, nil
}

// withinObject makes an error's pointer start at the object, as its author knows it.
func withinObject(err error) error {
	if place, ok := errors.AsType[decode.Error](err); ok {
		place.Pointer = strings.TrimPrefix(strings.TrimPrefix(place.Pointer, "/request/object"), "/request/oldObject")
		return place
	}
	return err
}

func describeJSONError(err error) error {
	place, _ := errors.AsType[decode.Error](err)
	if place.WrongType {
		return fmt.Errorf("the body is not an %s: the value at byte %d has the wrong type", reviewKind, place.Offset)
	}
	return fmt.Errorf("the body is not JSON, or ends early: see byte %d", place.Offset)
}

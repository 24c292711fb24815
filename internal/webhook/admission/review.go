package admission

import (
	"errors"
	"fmt"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	reviewKind     = "AdmissionReview"
	versionV1      = "admission.k8s.io/v1"
	versionV1beta1 = "admission.k8s.io/v1beta1"

	// maxNamesBytes bounds what the reply and the log repeat. A name is validated only after admission, so this is generous.
	maxNamesBytes = 64 << 10
)

// wireReview is an AdmissionReview whose objects are each decoded into a T.
type wireReview[T any] struct {
	metav1.TypeMeta
	Request struct {
		Request
		Object    T `json:"object"`
		OldObject T `json:"oldObject"`
	} `json:"request"`
}

// A span locates a value in the body, which saves a copy. A JSON null has an empty span.
type span struct{ start, end int64 }

func (s *span) of(body []byte) []byte { return body[s.start:s.end] }

func (s *span) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	value, err := dec.ReadValue()
	if *s = (span{}); err == nil && value.Kind() != 'n' {
		s.end = dec.InputOffset()
		s.start = s.end - int64(len(value))
	}
	return err
}

// decodeReview returns the request in body, and the apiVersion to answer in. newView may be nil.
func decodeReview(body []byte, newView func() View) (req *Request, apiVersion string, err error) {
	if newView != nil {
		if review := decodeViews(body, newView); review != nil {
			return &review.Request.Request, review.APIVersion, nil
		}
	}
	review := new(wireReview[span])
	if err := review.decode(body); err != nil {
		return nil, "", err
	}
	wire := &review.Request
	wire.Request.Object.JSON, wire.Request.OldObject.JSON = wire.Object.of(body), wire.OldObject.of(body)
	return &wire.Request, review.APIVersion, nil
}

// decodeViews returns nil unless the views hold all that the reviewer needs. After nil, the caller parses again,
// which gives the objects' JSON or finds the error.
func decodeViews(body []byte, newView func() View) *wireReview[View] {
	review := new(wireReview[View])
	wire := &review.Request
	wire.Object, wire.OldObject = newView(), newView()
	holds := func(v View) bool { return v != nil && v.Holds(wire.Kind) } // a JSON null makes it nil
	if review.decode(body) != nil || !holds(wire.Object) {
		return nil
	}
	wire.Request.Object.View = wire.Object
	if wire.Operation == admissionv1.Update {
		if !holds(wire.OldObject) {
			return nil
		}
		wire.Request.OldObject.View = wire.OldObject
	}
	return review
}

func (review *wireReview[T]) decode(body []byte) error {
	wire := &review.Request
	switch err := json.Unmarshal(body, review, jsontext.AllowDuplicateNames(true)); {
	case err != nil:
		return describeJSONError(err)
	case review.Kind != reviewKind:
		return errors.New("the body's kind is not " + reviewKind)
	case review.APIVersion != versionV1 && review.APIVersion != versionV1beta1:
		return errors.New("the review's apiVersion is neither " + versionV1 + " nor " + versionV1beta1)
	case wire.UID == "":
		return errors.New("the review has no request, or that has no uid")
	case len(wire.UID)+len(wire.Name)+len(wire.Namespace)+len(wire.Operation)+len(wire.Kind.Kind) > maxNamesBytes:
		return errors.New("the review's uid or names are longer than any API server's")
	}
	return nil
}

// describeJSONError gives the place and not the decoder's message, which may quote the body.
func describeJSONError(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the body is not JSON, or ends early: see byte %d", syntax.ByteOffset)
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("the body is not an %s: the value at byte %d has the wrong type", reviewKind, semantic.ByteOffset)
	}
	return errors.New("the body is not an " + reviewKind)
}

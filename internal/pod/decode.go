package pod

import (
	"errors"
	"fmt"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
)

var (
	// The API server has already refused duplicate names, and looking for them again is slow.
	plainOptions  = jsontext.AllowDuplicateNames(true)
	objectOptions = json.JoinOptions(plainOptions, json.WithUnmarshalers(json.UnmarshalFromFunc(decodeContainers)))
)

// Decode reads a Pod, or a Pod template, from JSON.
func Decode(data []byte) (*Pod, error) { return DecodeObject[Pod](data) }

// DecodeObject reads any view of a Kubernetes object. Its errors name a place and never quote a value.
func DecodeObject[T any](data []byte) (*T, error) {
	var view *T
	if len(data) > 0 {
		if err := decode(data, &view, objectOptions); err != nil {
			return nil, err
		}
	}
	if view == nil {
		return nil, errors.New("there is no object")
	}
	return view, nil
}

// decode says where the JSON is wrong. The decoder's own errors may quote a value.
func decode[T any](data []byte, into *T, options json.Options) error {
	err := json.Unmarshal(data, into, options)
	if err == nil {
		return nil
	}
	if errors.Is(err, errTooManyContainers) {
		return errTooManyContainers
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		if semantic.JSONPointer == "" {
			return errors.New("it is not a set of fields")
		}
		return fmt.Errorf("the value at %q has the wrong type", semantic.JSONPointer)
	}
	return errors.New("it is not valid JSON")
}

// maxContainers is far more than a kubelet runs in one Pod. It bounds memory: an empty "{}" decodes to several hundred bytes.
const maxContainers = 2000

var errTooManyContainers = fmt.Errorf("it has more than %d containers in one list", maxContainers)

// decodeContainers reads a list of a bounded length, with no null in it.
func decodeContainers(dec *jsontext.Decoder, list *[]*Container) error {
	if *list = nil; dec.PeekKind() != '[' {
		return errors.ErrUnsupported // null, or the usual error
	}
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != ']' {
		switch {
		case len(*list) == maxContainers:
			return errTooManyContainers
		case dec.PeekKind() == 'n':
			return errors.New("null")
		}
		*list = append(*list, new(Container))
		err = json.UnmarshalDecode(dec, (*list)[len(*list)-1])
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

// IsRegular reports whether the Pod has no null container, and at most maxContainers in all.
// It is for a Pod that was decoded without Decode, and so without its checks.
func (p *Pod) IsRegular() bool {
	count := 0
	for c := range p.AllContainers() {
		if count++; c == nil || count > maxContainers {
			return false
		}
	}
	return true
}

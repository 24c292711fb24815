// Package decode reads a review, or any view of a Kubernetes object, from JSON. It alone imports goccy/go-json.
//
// Unlike encoding/json it matches names exactly, as the API server does, and it is several times as fast.
package decode

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
)

// An Error says where JSON is wrong. The library's own errors may quote a value.
type Error struct {
	Offset    int64
	WrongType bool   // otherwise it is not JSON
	Pointer   string // to the value of the wrong type
}

func (e Error) Error() string {
	if !e.WrongType {
		return "it is not valid JSON"
	}
	if e.Pointer == "" {
		return "it is not a set of fields"
	}
	return fmt.Sprintf("the value at %q has the wrong type", e.Pointer)
}

// fewObjects is how many JSON may have before its lists are bounded, which makes a review a third slower. A large Pod has 3,500.
const fewObjects = 20_000

// A Decoder is safe for concurrent use. The zero value bounds no list.
type Decoder struct {
	tooLong error
	counter *json.Unmarshalers
}

// Bounded returns a Decoder that stops with tooLong once a []*T has over limit items, where that is needed to bound memory.
// JSON with few objects is not worth it, so the caller still has to check the lengths.
func Bounded[T any](limit int, tooLong error) Decoder {
	return Decoder{tooLong, json.UnmarshalFromFunc(func(dec *jsontext.Decoder, list *[]*T) error {
		if dec.PeekKind() != '[' {
			return errors.ErrUnsupported // null, or the usual error
		}
		*list = nil
		_, err := dec.ReadToken()
		for err == nil && dec.PeekKind() != ']' {
			if len(*list) == limit {
				return tooLong
			}
			*list = append(*list, nil)
			err = json.UnmarshalDecode(dec, &(*list)[len(*list)-1])
		}
		if err == nil {
			_, err = dec.ReadToken()
		}
		return err
	})}
}

// Unmarshal decodes data into the value that into points to. Its error is an Error, or the one that Bounded was given.
func (d Decoder) Unmarshal(data []byte, into any) error {
	options := jsontext.AllowDuplicateNames(true) // the API server has refused them, and looking for them again is slow
	if bytes.Count(data, []byte("{")) > fewObjects {
		options = json.JoinOptions(options, json.WithUnmarshalers(d.counter))
	}
	err := json.Unmarshal(data, into, options)
	if err == nil {
		return nil
	}
	if errors.Is(err, d.tooLong) {
		return d.tooLong
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return Error{Offset: syntax.ByteOffset}
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return Error{Offset: semantic.ByteOffset, WrongType: true, Pointer: string(semantic.JSONPointer)}
	}
	return Error{}
}

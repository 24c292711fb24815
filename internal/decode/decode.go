// Package decode reads a review, or any view of a Kubernetes object, from JSON. It alone imports goccy/go-json.
//
// Unlike encoding/json it matches names exactly, as the API server does, and it is several times as fast.
package decode

import (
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

// A Decoder is safe for concurrent use. The zero value bounds no list.
type Decoder struct {
	unmarshalers *json.Unmarshalers
	tooLong      error
}

// Bounded returns a Decoder that refuses a null in a []*T, and fails with tooLong once one has over limit items.
func Bounded[T any](limit int, tooLong error) Decoder {
	return Decoder{tooLong: tooLong, unmarshalers: json.UnmarshalFromFunc(func(dec *jsontext.Decoder, list *[]*T) error {
		*list = nil
		if dec.PeekKind() != '[' {
			return errors.ErrUnsupported // null, or the usual error
		}
		_, err := dec.ReadToken()
		for err == nil && dec.PeekKind() != ']' {
			if len(*list) == limit {
				return tooLong
			}
			if dec.PeekKind() == 'n' {
				return errors.New("null")
			}
			item := new(T)
			*list = append(*list, item)
			err = json.UnmarshalDecode(dec, item)
		}
		if err == nil {
			_, err = dec.ReadToken()
		}
		return err
	})}
}

// Unmarshal decodes data into the value that into points to. Its error is an Error, or the one that Bounded was given.
func (d Decoder) Unmarshal(data []byte, into any) error {
	// The API server has already refused duplicate names, and looking for them again is slow.
	err := json.Unmarshal(data, into, jsontext.AllowDuplicateNames(true), json.WithUnmarshalers(d.unmarshalers))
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

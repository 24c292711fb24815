package resolve

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
)

// An outcome is what a reference resolves to. The zero value is an optional secret that was not found.
type outcome struct {
	present bool
	failed  bool // the problem has been reported
	text    string
	fields  map[string]string // for fields=all, by variable name
}

// A reader takes from each secret what a reference's options ask for. It parses a secret once, however many keys are read.
type reader struct {
	secrets   Secrets
	documents map[reference.Secret]*node
	readings  map[reference.Reference]reading // a file may use one reference many times
}

type reading struct {
	outcome
	err error
}

func newReader(secrets Secrets) *reader {
	return &reader{secrets: secrets, documents: map[reference.Secret]*node{}, readings: map[reference.Reference]reading{}}
}

func (r *reader) read(ref reference.Reference) (outcome, error) {
	known, ok := r.readings[ref]
	if !ok {
		known.outcome, known.err = r.apply(ref)
		if ref.Optional {
			known.err = excuse(known.err)
		}
		r.readings[ref] = known
	}
	return known.outcome, known.err
}

// texts returns all that has been read.
func (r *reader) texts() (texts []string) {
	for _, known := range r.readings {
		texts = append(texts, known.text)
	}
	return texts
}

// No error from here on wraps the JSON decoder's, or names a field: both are the secret's own bytes.
func (r *reader) apply(ref reference.Reference) (o outcome, err error) {
	secret := r.secrets[ref.Secret]
	switch {
	case secret.Err != nil:
		return o, secret.Err
	case ref.AllFields:
		o.fields, err = r.fields(ref)
		return o, err
	case ref.Key != "":
		o.text, err = r.key(ref)
	default:
		o.text = string(secret.Data)
	}
	if err == nil {
		o.text, err = transform(o.text, ref.Options)
	}
	o.present = err == nil
	return o, err
}

// excuse returns what is left of an error once optional=true applies.
func excuse(err error) error {
	switch {
	case diag.Is(err, diag.SecretNotFound, diag.KeyNotFound):
		return nil
	case diag.Is(err, diag.SecretDenied):
		d := diag.From(err)
		d.Cause += "; optional=true cannot apply, because without a grant Google does not say whether it exists"
		d.Fix = "if it is missing, " + diag.OptionalFix + "; " + d.Fix
		return d
	}
	return err
}

func transform(text string, o reference.Options) (string, error) {
	text, err := o.Transform(text)
	if shape, ok := errors.AsType[reference.ShapeError](err); ok {
		return "", wrongShape(shape.Error(), "remove the option "+shape.Option)
	} else if err != nil {
		return "", unsafe(err)
	}
	return text, nil
}

func wrongShape(cause, fix string) error {
	return diag.Errorf(diag.SecretWrongShape, "%s", cause).WithFix("%s", fix)
}

func (r *reader) document(secret reference.Secret, option string) (*node, error) {
	root, parsed := r.documents[secret]
	if !parsed {
		root = parseJSON(r.secrets[secret].Data)
		r.documents[secret] = root
	}
	if root == nil {
		return nil, wrongShape("the secret is not JSON", "store it as JSON, or remove the option "+option)
	}
	return root, nil
}

// key returns the field that the option key names, directly or as a JSON pointer.
func (r *reader) key(ref reference.Reference) (string, error) {
	root, err := r.document(ref.Secret, "key")
	if err != nil {
		return "", err
	}
	// A password of digits is JSON too, and "optional" must not take that for a missing key.
	if !root.isObject() && !root.isArray() {
		return "", wrongShape("the secret is not a JSON object or array", "store it as one, or remove the option key")
	}
	field := root.find(ref.Key)
	if field == nil || field.isNull() {
		return "", diag.Errorf(diag.KeyNotFound, "the secret has no such key as %q", ref.Key).
			WithFix("correct the key, or add optional=true")
	}
	return field.text(), nil
}

// fields returns one variable for each field of a JSON object.
func (r *reader) fields(ref reference.Reference) (map[string]string, error) {
	root, err := r.document(ref.Secret, "fields")
	if err != nil {
		return nil, err
	}
	if !root.isObject() {
		return nil, wrongShape("the secret is not a JSON object", "store it as one, or remove the option fields")
	}
	fields := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(root.members())) {
		if root.members()[key].isNull() {
			continue
		}
		name := ref.Prefix + key
		text, err := transform(root.members()[key].text(), ref.Options)
		switch {
		case err != nil:
			return nil, err
		case reference.IsReservedName(name):
			return nil, wrongShape("a field would set a variable that starts with LD_ or KEYFERRY_", "rename it, or add prefix=")
		case name == "" || strings.ContainsAny(name, "=\x00"):
			return nil, wrongShape("a field's name is empty or holds = or NUL, so it cannot be a variable's", "rename it")
		case checkFits(name+"="+text) != nil:
			return nil, wrongShape("a field holds a NUL byte or is over 128 KiB",
				"read that one with key= and destination=tempfile, from a secret of its own")
		}
		fields[name] = text
	}
	return fields, nil
}

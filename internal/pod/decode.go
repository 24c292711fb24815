package pod

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
)

// The API server has already refused duplicate names, and looking for them again is slow.
var decodeOptions = jsontext.AllowDuplicateNames(true)

// Decode reads a Pod, or a Pod template, from JSON.
func Decode(data []byte) (*Pod, error) { return DecodeObject[Pod](data) }

// DecodeObject reads any view of a Kubernetes object. Its errors name a place and never quote a value.
func DecodeObject[T any](data []byte) (*T, error) {
	var view *T
	if len(data) > 0 {
		if err := decode(data, &view); err != nil {
			return nil, err
		}
	}
	if view == nil {
		return nil, errors.New("there is no object")
	}
	return view, nil
}

// decode says where the JSON is wrong. The decoder's own errors may quote a value.
func decode[T any](data []byte, into *T) error {
	err := json.Unmarshal(data, into, decodeOptions)
	if err == nil {
		return nil
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		if semantic.JSONPointer == "" {
			return errors.New("it is not a set of fields")
		}
		return fmt.Errorf("the value at %q has the wrong type", semantic.JSONPointer)
	}
	return errors.New("it is not valid JSON")
}

// CPUAndMemory returns the container's requests and limits for those two resources.
func (c *Container) CPUAndMemory() (corev1.ResourceRequirements, error) {
	var all corev1.ResourceRequirements
	if len(c.Resources) == 0 {
		return all, nil
	}
	if err := decode(c.Resources, &all); err != nil {
		return all, fmt.Errorf("its resources cannot be read: %w", err)
	}
	for _, list := range [...]corev1.ResourceList{all.Requests, all.Limits} {
		for name := range list {
			if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
				delete(list, name)
			}
		}
	}
	return corev1.ResourceRequirements{Requests: all.Requests, Limits: all.Limits}, nil
}

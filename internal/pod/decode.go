package pod

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/keyferry/keyferry/internal/decode"
)

// maxContainers is far more than a kubelet runs in one Pod. It bounds memory: an empty "{}" decodes to several hundred bytes.
const maxContainers = 2000

var (
	errTooManyContainers = fmt.Errorf("it has more than %d containers in one list", maxContainers)
	errNoObject          = errors.New("there is no object")
)

// Decoder reads JSON that holds Pods. Its errors name a place and never quote a value.
var Decoder = decode.Bounded[Container](maxContainers, errTooManyContainers)

// Decode reads a Pod, or a Pod template, from JSON.
func Decode(data []byte) (*Pod, error) { return DecodeObject[Pod](data) }

// DecodeObject reads any view of a Kubernetes object.
func DecodeObject[T any](data []byte) (view *T, err error) {
	if len(data) > 0 {
		err = Decoder.Unmarshal(data, &view)
	}
	if err != nil || view == nil {
		return nil, cmp.Or(err, errNoObject)
	}
	return view, nil
}

// JSON pointers from an object to the Pod, or Pod template, in it.
const (
	inPod      = ""
	inWorkload = "/spec/template"
	inCronJob  = "/spec/jobTemplate/spec/template"
)

// TemplatePath returns the JSON pointer to the Pod in an object of this kind, and false if such an object has none.
func TemplatePath(group, kind string) (string, bool) {
	if group == "extensions" { // where the apps kinds lived until 1.16
		group = "apps"
	}
	switch group + "/" + kind {
	case "/Pod":
		return inPod, true
	case "/ReplicationController", "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet", "batch/Job":
		return inWorkload, true
	case "batch/CronJob":
		return inCronJob, true
	default:
		return "", false
	}
}

// templates is the part of a workload's spec that leads to its Pod.
type templates[T any] struct {
	Template    T `json:"template"`
	JobTemplate struct {
		Spec struct {
			Template T `json:"template"`
		} `json:"spec"`
	} `json:"jobTemplate"`
}

func (t *templates[T]) at(path string) *T {
	if path == inCronJob {
		return &t.JobTemplate.Spec.Template
	}
	return &t.Template
}

// DecodeAt reads the Pod at an object's TemplatePath. T is Pod, or another view of one.
func DecodeAt[T any](object []byte, path string) (*T, error) {
	if path == inPod {
		return DecodeObject[T](object)
	}
	w, err := DecodeObject[struct {
		Spec templates[T] `json:"spec"`
	}](object)
	if err != nil {
		return nil, err
	}
	return w.Spec.at(path), nil
}

// A Holder is a Pod or a workload. It is for a decoder that reads an object before it knows the kind.
type Holder struct {
	Metadata *Metadata `json:"metadata"`
	Spec     struct {
		Spec
		templates[*Pod]
	} `json:"spec"`
}

// PodAt returns the Pod at a TemplatePath. A nil Holder has none.
func (h *Holder) PodAt(path string) (*Pod, error) {
	if h == nil {
		return nil, errNoObject
	}
	if path == inPod {
		return &Pod{h.Metadata, h.Spec.Spec}, nil
	}
	return cmp.Or(*h.Spec.at(path), &Pod{}), nil
}

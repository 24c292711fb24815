package pod

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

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
func Decode(data []byte) (*Pod, error) {
	p, err := DecodeObject[Pod](data)
	if err != nil {
		return nil, err
	}
	return p, p.checkContainers(inPod)
}

// checkContainers refuses too many containers, and a null in place of one. path is the Pod's TemplatePath.
func (p *Pod) checkContainers(path string) error {
	names := [...]string{"initContainers", "containers", "ephemeralContainers"}
	for n, list := range [...][]*Container{p.Spec.InitContainers, p.Spec.Containers, p.Spec.EphemeralContainers} {
		if len(list) > maxContainers {
			return errTooManyContainers
		}
		if i := slices.Index(list, nil); i >= 0 {
			return decode.Error{WrongType: true, Pointer: fmt.Sprintf("%s/spec/%s/%d", path, names[n], i)}
		}
	}
	return nil
}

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

// A Holder is a Pod or a workload. It can be decoded before its kind is known.
type Holder struct {
	Metadata *Metadata `json:"metadata"`
	Spec     struct {
		Spec
		Template    *Pod `json:"template"`
		JobTemplate struct {
			Spec struct {
				Template *Pod `json:"template"`
			} `json:"spec"`
		} `json:"jobTemplate"`
	} `json:"spec"`
}

// PodAt returns the Pod at a TemplatePath. A nil Holder has none.
func (h *Holder) PodAt(path string) (*Pod, error) {
	if h == nil {
		return nil, errNoObject
	}
	p := &Pod{h.Metadata, h.Spec.Spec}
	switch path {
	case inWorkload:
		p = cmp.Or(h.Spec.Template, &Pod{})
	case inCronJob:
		p = cmp.Or(h.Spec.JobTemplate.Spec.Template, &Pod{})
	}
	return p, p.checkContainers(path)
}

package pod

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

type workload[T any] struct {
	Spec struct {
		Template    T `json:"template"`
		JobTemplate struct {
			Spec struct {
				Template T `json:"template"`
			} `json:"spec"`
		} `json:"jobTemplate"`
	} `json:"spec"`
}

// DecodeAt reads the Pod at an object's TemplatePath. T is Pod, or another view of one.
func DecodeAt[T any](object []byte, path string) (*T, error) {
	if path == inPod {
		return DecodeObject[T](object)
	}
	w, err := DecodeObject[workload[T]](object)
	switch {
	case err != nil:
		return nil, err
	case path == inCronJob:
		return &w.Spec.JobTemplate.Spec.Template, nil
	default:
		return &w.Spec.Template, nil
	}
}

package contract

// PipelineLabels are the labels that pipeline engines put on the Pods that run their steps.
var PipelineLabels = []string{
	"tekton.dev/taskRun",
	"workflows.argoproj.io/workflow",
	"job.runner.gitlab.com/pod",
	"kubernetes_pod_operator", // Airflow
	"jenkins/label",
	"prow.k8s.io/id",
	"woodpecker-ci.org/step",
	"runner-pod", // GitHub's runner container hooks
}

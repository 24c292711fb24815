package objects

import (
	"maps"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/reference"
)

// The labels that Tekton and Argo Workflows give their Pods.
const (
	tekton = "tekton.dev/taskRun"
	argo   = "workflows.argoproj.io/workflow"
)

// engineKinds are the engines' own kinds. A run may have been made from a template, by a controller or a trigger.
var engineKinds = map[string]struct {
	label string
	isRun bool
}{
	"tekton.dev/Task":                     {tekton, false},
	"tekton.dev/ClusterTask":              {tekton, false},
	"tekton.dev/Pipeline":                 {tekton, false},
	"tekton.dev/StepAction":               {tekton, false},
	"tekton.dev/TaskRun":                  {tekton, true},
	"tekton.dev/PipelineRun":              {tekton, true},
	"argoproj.io/WorkflowTemplate":        {argo, false},
	"argoproj.io/ClusterWorkflowTemplate": {argo, false},
	"argoproj.io/CronWorkflow":            {argo, false},
	"argoproj.io/Workflow":                {argo, true},
}

// A Pipeline is what Tekton or Argo Workflows will add to a template, as it makes a Pod of it.
type Pipeline struct {
	// Holder points at the part of the object whose metadata.annotations reach this Pod and no other.
	Holder string
	// IsRendered says that it is a run from a cluster, so outsiders' text may be in place of its parameters already.
	IsRendered bool
	// IsStepAction says that it has no Pod of its own, and gets the annotations of each Task that uses it.
	IsStepAction bool
	// MoreVariables names something that gives the containers variables which are not written in them.
	MoreVariables string
	// Scripts has the containers' scripts, by their names.
	Scripts map[string]string

	kind, label string
	annotations object
	defaults    object // by container field: what those containers start from
	env         list   // overrides the containers' own
	runSpecs    list   // a PipelineRun's taskRunSpecs
}

// enter returns what holds within value. It also finds an engine's object inside another, such as a trigger's.
func (p Pipeline) enter(value object, pointer string) Pipeline {
	group, _, _ := strings.Cut(field[string](value, "apiVersion"), "/")
	kind := field[string](value, "kind")
	if engine, known := engineKinds[group+"/"+kind]; known {
		isStored := field[string](value, "metadata", "uid") != "" || len(field[object](value, "status")) > 0
		p = Pipeline{Holder: pointer, IsRendered: engine.isRun && isStored, IsStepAction: kind == "StepAction"}
		p.kind, p.label = kind, engine.label
	}
	switch p.label {
	case tekton:
		p.enterTekton(value, pointer)
	case argo:
		p.enterArgo(value, pointer)
	}
	return p
}

// enterTekton lets the outer annotations win, and a PipelineRun's taskRunSpecs over all others.
func (p *Pipeline) enterTekton(value object, pointer string) {
	p.annotations = union(annotationsOf(value["metadata"]), p.annotations)
	p.defaults = object{"steps": value["stepTemplate"]}
	p.env = slices.Concat(p.env, field[list](value, "podTemplate", "env"), field[list](value, "taskRunTemplate", "podTemplate", "env"))
	p.runSpecs = slices.Concat(p.runSpecs, field[list](value, "taskRunSpecs"))
	if value["taskSpec"] != nil && p.kind != "TaskRun" {
		p.Holder = pointer + "/taskSpec"
	}
	for _, spec := range p.runSpecs {
		if value["taskSpec"] != nil && field[string](spec, "pipelineTaskName") == field[string](value, "name") {
			p.annotations = union(p.annotations, field[object](spec, "metadata", "annotations"))
			p.env = slices.Concat(p.env, field[list](spec, "podTemplate", "env"))
		}
	}
	if slices.ContainsFunc(field[list](value, "steps"), func(step any) bool { return field[object](step, "ref") != nil }) {
		p.MoreVariables = "a StepAction"
	}
}

func (p *Pipeline) enterArgo(value object, pointer string) {
	p.Holder = pointer
	if defaults := field[object](value, "templateDefaults"); defaults != nil {
		p.annotations = annotationsOf(defaults["metadata"])
		p.defaults = object{"container": defaults["container"], "script": defaults["script"]}
		p.notePatch(defaults)
		p.noteDefaults()
		delete(defaults, "container") // they make no Pod of their own
		delete(defaults, "script")
	}
	p.notePatch(value)
}

func (p *Pipeline) notePatch(owner object) {
	if strings.Contains(field[string](owner, "podSpecPatch"), "env") {
		p.MoreVariables = "podSpecPatch"
	}
}

func (p *Pipeline) noteDefaults() {
	for _, defaults := range p.defaults {
		if slices.ContainsFunc(mergedLists, func(key string) bool { return field[list](defaults, key) != nil }) {
			p.MoreVariables = "templateDefaults"
		}
	}
}

// mergedLists are the fields in which a container adds to its defaults.
var mergedLists = []string{"env", "envFrom"}

// complete returns a container of the given field with the variables that the engine merges into it.
func (p *Pipeline) complete(container any, containerField string) any {
	own, ok := container.(object)
	if !ok || p.defaults[containerField] == nil && p.env == nil {
		return container
	}
	merged := maps.Clone(own)
	for _, key := range mergedLists {
		merged[key] = slices.Concat(field[list](p.defaults, containerField, key), field[list](own, key))
	}
	merged["env"] = slices.Concat(field[list](merged, "env"), p.env)
	return merged
}

// metadata returns the Pod's, given the annotations that a custom workload of the same shape would have.
func (p *Pipeline) metadata(annotations object) object {
	switch {
	case p.label == "":
		return object{"annotations": annotations}
	case p.IsStepAction:
		annotations = nil
	case p.label == tekton:
		annotations = p.annotations
	default:
		annotations = union(p.annotations, annotations)
	}
	return object{"annotations": annotations, "labels": object{p.label: ""}}
}

// forPod returns nil outside an engine's object.
func (p Pipeline) forPod(containers list) *Pipeline {
	if p.label == "" {
		return nil
	}
	p.Scripts = map[string]string{}
	for _, c := range containers {
		p.Scripts[field[string](c, "name")] = field[string](c, "script") + field[string](c, "source")
	}
	return &p
}

// IsPipeline reports whether the object is of one of Tekton's or Argo Workflows' own kinds.
func (o *Object) IsPipeline() bool { return engineKinds[o.Group+"/"+o.Kind].label != "" }

// isStray reports whether text outside the containers has a reference.
// In a pipeline that is most likely a parameter's value, which is data unless it would get a Pod denied.
func (s *search) isStray(text string) bool {
	if s.pipeline.label == "" {
		return reference.FindInFile(text) != nil
	}
	asVariable := &pod.Container{Env: []pod.EnvVar{{Value: text}}}
	return !s.namesVariables && inject.HasWellFormedReference(asVariable)
}

// field returns what the keys lead to, or the zero value if there is no T.
func field[T any](value any, keys ...string) T {
	for _, key := range keys {
		fields, _ := value.(object)
		value = fields[key]
	}
	found, _ := value.(T)
	return found
}

// union lets b override a.
func union(a, b object) object {
	both := object{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}

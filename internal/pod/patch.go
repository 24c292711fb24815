package pod

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/wI2L/jsondiff"
)

// A Patch is a JSON Patch (RFC 6902).
type Patch []Operation

// An Operation is one step of a Patch. It stands in for jsondiff's own, which encodes itself twice over.
type Operation struct {
	Op    string `json:"op"`
	From  string `json:"from"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// encodeOptions leave out the zero fields that k8s.io/api's structs would invent, but keep "emptyDir": {}.
var encodeOptions = json.JoinOptions(json.OmitZeroStructFields(true), jsonv1.OmitEmptyWithLegacySemantics(true), json.Deterministic(true))

// JSON encodes the patch.
func (p Patch) JSON() ([]byte, error) {
	return json.Marshal(p, encodeOptions)
}

// Patch returns what turns the original Pod into the draft, or nothing if they are equal.
//
// Edits are found by jsondiff. Insertions come after them, as steps of their
// own: a diff by index would rewrite every later item of the list, and lose
// the fields of theirs that the view lacks.
func (d *Draft) Patch() (Patch, error) {
	before, after := &d.original.Spec, &d.Spec
	var insertions Patch

	var spec change
	for _, list := range [...]struct {
		key           string
		before, after []Container
	}{
		{"initContainers", before.InitContainers, after.InitContainers},
		{"containers", before.Containers, after.Containers},
		{"ephemeralContainers", before.EphemeralContainers, after.EphemeralContainers},
	} {
		var containers change // keyed by index, so that unchanged containers cost nothing
		for i := range list.after {
			b, a, index := &list.before[i], &list.after[i], strconv.Itoa(i)
			containers.nest(index, containerChange(b, a))
			if len(b.Env) > 0 && !slices.Equal(b.Env, a.Env) {
				insertions = spliceEnv(insertions, "/spec/"+list.key+"/"+index+"/env/", b.Env, a.Env)
			}
		}
		spec.nest(list.key, containers)
	}
	appendItems(&spec, "volumes", len(before.Volumes), d.newVolumes)

	const firstInit = "/spec/initContainers/0"
	switch {
	case d.movedInit > 0:
		insertions = append(insertions, Operation{Op: jsondiff.OperationMove, From: "/spec/initContainers/" + strconv.Itoa(d.movedInit), Path: firstInit})
	case d.newInit != nil && len(before.InitContainers) > 0:
		insertions = append(insertions, Operation{Op: jsondiff.OperationAdd, Path: firstInit, Value: d.newInit})
	case d.newInit != nil:
		spec.add("initContainers", []any{d.newInit})
	}

	var root change
	root.nest("spec", spec)
	d.metadataChange(&root)
	edits, err := jsondiff.CompareWithoutMarshal(root.before, root.after)
	if err != nil {
		return nil, fmt.Errorf("diffing the Pod: %w", err)
	}
	patch := make(Patch, 0, len(edits)+len(insertions))
	for _, edit := range edits {
		patch = append(patch, Operation{Op: edit.Type, Path: edit.Path, Value: edit.Value})
	}
	return append(patch, insertions...), nil
}

func (d *Draft) metadataChange(root *change) {
	if d.Metadata == d.original.Metadata {
		return
	}
	var annotations, metadata change
	before := d.original.Annotations()
	for key, value := range d.Annotations() {
		if old, had := before[key]; !had {
			annotations.add(key, value)
		} else if old != value {
			annotations.set(key, old, value)
		}
	}
	if len(before) == 0 {
		metadata.add("annotations", annotations.after)
	} else {
		metadata.nest("annotations", annotations)
	}
	if d.original.Metadata == nil {
		root.add("metadata", metadata.after)
	} else {
		root.nest("metadata", metadata)
	}
}

func containerChange(before, after *Container) change {
	var c, lifecycle change
	c.strings("command", before.Command, after.Command)
	c.strings("args", before.Args, after.Args)
	appendItems(&c, "volumeMounts", len(before.VolumeMounts), after.VolumeMounts[len(before.VolumeMounts):])
	if len(before.Env) == 0 {
		appendItems(&c, "env", 0, after.Env)
	}
	c.nest("startupProbe", handlerChange(before.StartupProbe, after.StartupProbe))
	c.nest("livenessProbe", handlerChange(before.LivenessProbe, after.LivenessProbe))
	c.nest("readinessProbe", handlerChange(before.ReadinessProbe, after.ReadinessProbe))
	lifecycle.nest("postStart", handlerChange(before.Lifecycle.PostStart, after.Lifecycle.PostStart))
	lifecycle.nest("preStop", handlerChange(before.Lifecycle.PreStop, after.Lifecycle.PreStop))
	c.nest("lifecycle", lifecycle)
	return c
}

func handlerChange(before, after Handler) change {
	var handler, exec change
	exec.strings("command", before.Exec.Command, after.Exec.Command)
	handler.nest("exec", exec)
	return handler
}

// spliceEnv appends the removals and insertions of helpers that turn before into after, in one pass.
func spliceEnv(patch Patch, path string, before, after []EnvVar) Patch {
	patch = slices.Grow(patch, max(0, len(after)-len(before)))
	for i := 0; i < len(after) || len(before) > 0; {
		switch {
		case i < len(after) && len(before) > 0 && before[0] == after[i]:
			before, i = before[1:], i+1
		case len(before) > 0 && IsHelper(before[0]):
			patch = append(patch, Operation{Op: jsondiff.OperationRemove, Path: path + strconv.Itoa(i)})
			before = before[1:]
		default:
			patch = append(patch, Operation{Op: jsondiff.OperationAdd, Path: path + strconv.Itoa(i), Value: after[i]})
			i++
		}
	}
	return patch
}

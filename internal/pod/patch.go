package pod

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/wI2L/jsondiff"
)

// A Patch is a JSON Patch (RFC 6902).
type Patch []Operation

// An Operation is one step of a Patch. It replaces jsondiff's own type, which is slow to encode.
type Operation struct {
	Op    string `json:"op"`
	From  string `json:"from,omitempty"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// JSON encodes the patch.
func (p Patch) JSON() ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, 160*len(p))) // which most patches fit
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false) // it would make a value up to six times as long
	if p == nil {
		p = Patch{}
	}
	err := encoder.Encode(p)
	return bytes.TrimSpace(buffer.Bytes()), err
}

// Patch returns the patch that makes the draft's changes. It is empty if there are none.
func (d *Draft) Patch() (Patch, error) {
	p := patcher{patch: make(Patch, 0, 8*len(d.containers)+8)}
	spec, edited := &d.pod.Spec, 0
	edit := func(path string, containers []*Container) {
		for i, c := range containers {
			if after := d.containers[c]; after != nil {
				p.container(path+strconv.Itoa(i), c, after)
				edited++
			}
		}
	}
	edit("/spec/initContainers/", spec.InitContainers)
	edit("/spec/containers/", spec.Containers)
	edit("/spec/ephemeralContainers/", spec.EphemeralContainers)
	if edited != len(d.containers) {
		return nil, errors.New("the draft edits a container that is not its Pod's")
	}

	// The edits above address init containers by their old places, so this comes after them.
	rearrange(&p, "/spec/initContainers", len(spec.InitContainers), d.InitContainers)
	p.volumes(spec.Volumes, d.volumes)
	if d.pod.Metadata == nil && len(d.labels)+len(d.annotations) > 0 {
		p.add("/metadata", object{})
	}
	p.entries("/metadata/labels", d.pod.Labels(), d.labels)
	p.entries("/metadata/annotations", d.pod.Annotations(), d.annotations)
	if len(p.patch) == 0 {
		return nil, p.err
	}
	return p.patch, p.err
}

// A patcher collects a patch, and the first error.
type patcher struct {
	patch Patch
	err   error
}

func (p *patcher) add(path string, value any) {
	p.patch = append(p.patch, Operation{Op: jsondiff.OperationAdd, Path: path, Value: value})
}

// diff adds jsondiff's operations between two versions of the object at path.
func (p *patcher) diff(path string, before, after object) {
	edits, err := jsondiff.CompareWithoutMarshal(map[string]any(before), map[string]any(after))
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("diffing %s: %w", path, err)
	}
	for _, edit := range edits {
		p.patch = append(p.patch, Operation{Op: edit.Type, Path: path + edit.Path, Value: edit.Value})
	}
}

func (p *patcher) container(path string, before *Container, after *ContainerDraft) {
	if after.Image != before.Image {
		p.diff(path, object{}.with("image", before.Image), object{}.with("image", after.Image))
	}
	if after.Resources != nil {
		p.add(path+"/resources", after.Resources)
	}
	if after.SeccompProfile != nil {
		p.add(path+"/securityContext/seccompProfile", after.SeccompProfile)
	}
	p.strings(path, "command", before.Command, after.Command)
	p.strings(path, "args", before.Args, after.Args)
	for _, kind := range handlerKinds {
		p.handler(path, before, kind, after.exec[kind])
	}
	editList(p, path+"/env", len(before.Env), before.envItem, after.Env)
	editList(p, path+"/volumeMounts", len(before.VolumeMounts), before.mountItem, after.VolumeMounts)
}

func (p *patcher) handler(path string, c *Container, kind HandlerKind, command []string) {
	before := c.Handler(kind)
	switch {
	case before == nil && len(command) == 0:
	case before == nil && !kind.IsProbe() && c.Lifecycle == nil:
		p.add(path+"/lifecycle", map[string]*newHandler{kind.Name(): newHandlerOf(kind, command)})
	case before == nil:
		p.add(path+string(kind), newHandlerOf(kind, command))
	case len(before.Exec.Command) == 0:
	case len(command) == 0:
		p.patch = append(p.patch, Operation{Op: jsondiff.OperationRemove, Path: path + string(kind)})
	default:
		p.strings(path+string(kind)+"/exec", "command", before.Exec.Command, command)
	}
}

// maxDiffedStrings is the longest list that is diffed. An insertion moves every later item, and each would get an operation.
const maxDiffedStrings = 32

func (p *patcher) strings(path, key string, before, after []string) {
	if slices.Equal(before, after) {
		return
	}
	added := len(after) - len(before)
	switch {
	case added > 0 && len(before) > 0 && added <= maxDiffedStrings && slices.Equal(after[added:], before): // our prefix
		for i := range added {
			p.add(path+"/"+key+"/"+strconv.Itoa(i), &after[i])
		}
	case max(len(before), len(after)) > maxDiffedStrings:
		p.add(path+"/"+key, after)
	default:
		p.diff(path, object{}.withList(key, before), object{}.withList(key, after))
	}
}

func (p *patcher) volumes(had []Volume, set []NewVolume) {
	if len(had) == 0 && len(set) > 0 {
		p.add("/spec/volumes", set)
		return
	}
	for n := range set {
		volume := &set[n]
		if i := slices.IndexFunc(had, func(v Volume) bool { return v.Name == volume.Name }); i >= 0 {
			p.patch = append(p.patch, Operation{Op: jsondiff.OperationReplace, Path: "/spec/volumes/" + strconv.Itoa(i), Value: volume})
		} else {
			p.add("/spec/volumes/-", volume)
		}
	}
}

// entries changes the labels or the annotations. An empty value in changes removes its key.
func (p *patcher) entries(path string, current, changes map[string]string) {
	if len(changes) == 0 {
		return
	}
	before, after := object{}, object{}
	for key, value := range changes {
		if old, had := current[key]; had {
			before[key] = old
		}
		if value != "" {
			after[key] = value
		}
	}
	if len(current) == 0 {
		p.add(path, after)
	} else {
		p.diff(path, before, after)
	}
}

// An object is JSON as jsondiff takes it. Empty values are left out: the Pod may
// lack them, and the "add" that jsondiff then makes works whether it does or not.
type object map[string]any

func (o object) with(key, value string) object {
	if value != "" {
		o[key] = value
	}
	return o
}

func (o object) withList(key string, values []string) object {
	if len(values) > 0 {
		list := make([]any, len(values))
		for i, value := range values {
			list[i] = value
		}
		o[key] = list
	}
	return o
}

// An item is an element of one of a draft's lists.
type item interface {
	place() int
	// json returns the value that adds the item to the Pod.
	json() any
}

func (e EnvItem) fields() object { return object{}.with("name", e.Name).with("value", e.Value) }

func (m MountItem) fields() object {
	o := object{}.with("name", m.Name).with("mountPath", m.MountPath).with("subPath", m.SubPath).with("subPathExpr", m.SubPathExpr)
	if m.ReadOnly {
		o["readOnly"] = true
	}
	return o
}

func (e EnvItem) json() any     { return &e }
func (m MountItem) json() any   { return &m }
func (item InitItem) json() any { return item.added }

// editList patches a list of length had. original returns its items as the Pod has them.
func editList[T interface {
	comparable
	item
	fields() object
}](p *patcher, path string, had int, original func(int) T, after []T) {
	rearrange(p, path, had, after)
	for i, item := range after {
		if item.place() == 0 {
			continue
		}
		if before := original(item.place() - 1); before != item {
			p.diff(path+"/"+strconv.Itoa(i), before.fields(), item.fields())
		}
	}
}

// rearrange removes, moves, copies and adds whole items until the list at path is in after's order.
// jsondiff cannot do this part: it compares lists by index, so one insertion would rewrite
// every later item, and lose the fields of theirs that the view lacks.
func rearrange[T item](p *patcher, path string, had int, after []T) {
	if had == 0 { // the list may be absent or null
		if len(after) > 0 {
			values := make([]any, len(after))
			for i, item := range after {
				values[i] = item.json()
			}
			p.add(path, values)
		}
		return
	}
	at := func(i int) string { return path + "/" + strconv.Itoa(i) }

	kept := make([]bool, had+1)
	for _, item := range after {
		kept[item.place()] = true
	}
	rest := make([]int, 0, had) // the places of the kept items that are not in position yet, in the list's order
	for place := 1; place <= had; place++ {
		if kept[place] {
			rest = append(rest, place)
		} else {
			p.patch = append(p.patch, Operation{Op: jsondiff.OperationRemove, Path: at(len(rest))})
		}
	}

	for i, item := range after {
		if item.place() == 0 {
			p.add(at(i), item.json())
			continue
		}
		j := slices.Index(rest, item.place())
		switch {
		case j == 0:
			rest = rest[1:]
		case j > 0:
			p.patch = append(p.patch, Operation{Op: jsondiff.OperationMove, From: at(i + j), Path: at(i)})
			rest = slices.Delete(rest, j, j+1)
		default:
			first := slices.IndexFunc(after, func(other T) bool { return other.place() == item.place() })
			p.patch = append(p.patch, Operation{Op: jsondiff.OperationCopy, From: at(first), Path: at(i)})
		}
	}
}

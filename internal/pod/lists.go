package pod

import (
	"slices"
	"strconv"

	"github.com/wI2L/jsondiff"
)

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

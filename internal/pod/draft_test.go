package pod

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/keyferry/keyferry/internal/testing/podtest"
)

// A pair is a draft's list, and the same list as plain JSON with all its fields.
type pair[T any] struct {
	draft *[]T
	owner podtest.Object
	key   string
}

// shuffle makes the same random insertions, deletions, moves, copies and edits in both lists.
func (p pair[T]) shuffle(r *rand.Rand, fresh func() (T, podtest.Object), edit func(*T, podtest.Object)) {
	plain, _ := p.owner[p.key].([]any)
	list := *p.draft
	for range r.IntN(5) {
		n := len(list)
		if n == 0 || r.IntN(5) == 0 {
			item, object := fresh()
			at := r.IntN(n + 1)
			list, plain = slices.Insert(list, at, item), slices.Insert(plain, at, any(object))
			continue
		}
		switch i, j := r.IntN(n), r.IntN(n); r.IntN(4) {
		case 0:
			list, plain = slices.Delete(list, i, i+1), slices.Delete(plain, i, i+1)
		case 1:
			list[i], list[j], plain[i], plain[j] = list[j], list[i], plain[j], plain[i]
		case 2:
			list, plain = slices.Insert(list, j, list[i]), slices.Insert(plain, j, any(maps.Clone(plain[i].(podtest.Object))))
		default:
			edit(&list[i], plain[i].(podtest.Object))
		}
	}
	*p.draft, p.owner[p.key] = list, plain
}

// withoutEmpty drops the members that Kubernetes treats as absent.
func withoutEmpty(value any) any {
	switch value := value.(type) {
	case podtest.Object:
		for key, member := range value {
			if value[key] = withoutEmpty(member); slices.Contains([]string{"null", "[]", `""`, "false"}, string(podtest.JSON(value[key]))) {
				delete(value, key)
			}
		}
	case []any:
		for i := range value {
			value[i] = withoutEmpty(value[i])
		}
	}
	return value
}

func plainJSON(t *testing.T, data []byte) (object podtest.Object) {
	t.Helper()
	if err := json.Unmarshal(data, &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestPatchExpressesEveryEdit(t *testing.T) {
	operations := map[string]int{}
	for seed := range uint64(1000) {
		g := podtest.NewGenerator(seed)
		before := podtest.JSON(g.Pod())
		p, err := Decode(before)
		if err != nil {
			t.Fatal(err)
		}
		text := func() string { return []string{"", "a", "b/~"}[g.IntN(3)] }
		words := func() []string {
			return slices.Repeat([]string{text(), text(), text()}[:g.IntN(4)], 1+g.IntN(2)*maxDiffedStrings)
		}

		d, want := p.Draft(), plainJSON(t, before)
		spec := want["spec"].(podtest.Object)
		for key, containers := range map[string][]*Container{"initContainers": p.Spec.InitContainers, "containers": p.Spec.Containers} {
			r := rand.New(rand.NewPCG(seed, uint64(len(key))))
			text := func() string { return []string{"", "a", "b/~"}[r.IntN(3)] }
			for i := range containers {
				editContainer(r, text, d.Edit(containers[i]), spec[key].([]any)[i].(podtest.Object))
			}
		}
		c, plain := d.Edit(p.Spec.Containers[0]), spec["containers"].([]any)[0].(podtest.Object)
		c.Command, c.Args = words(), words()
		plain["command"], plain["args"] = c.Command, c.Args
		c.Image, c.Resources = text(), []byte("{}")
		plain["image"], plain["resources"] = c.Image, podtest.Object{}
		pair[InitItem]{&d.InitContainers, spec, "initContainers"}.shuffle(g.Rand,
			func() (InitItem, podtest.Object) {
				return NewInit(&NewContainer{Name: "new"}), podtest.Object{"name": "new"}
			},
			func(*InitItem, podtest.Object) {})

		patch, err := d.Patch()
		if err != nil {
			t.Fatal(err)
		}
		encoded, _ := patch.JSON()
		after, err := podtest.Apply(before, encoded)
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, encoded)
		}
		if diff := cmp.Diff(withoutEmpty(plainJSON(t, podtest.JSON(want))), withoutEmpty(plainJSON(t, after))); diff != "" {
			t.Fatalf("seed %d (-want +got):\n%s\n%s", seed, diff, encoded)
		}
		if untouched, _ := Decode(before); !cmp.Equal(untouched, p) {
			t.Fatalf("seed %d: the draft changed its Pod", seed)
		}
		for _, operation := range patch {
			operations[operation.Op]++
		}
	}
	if len(operations) != 5 {
		t.Errorf("want add, remove, replace, move and copy; got %v", operations)
	}
}

func editContainer(r *rand.Rand, text func() string, c *ContainerDraft, plain podtest.Object) {
	pair[EnvItem]{&c.Env, plain, "env"}.shuffle(r,
		func() (EnvItem, podtest.Object) {
			return EnvItem{Name: "N", Value: "v"}, podtest.Object{"name": "N", "value": "v"}
		},
		func(e *EnvItem, o podtest.Object) {
			e.Name, e.Value = text(), text()
			o["name"], o["value"] = e.Name, e.Value
		})
	pair[MountItem]{&c.VolumeMounts, plain, "volumeMounts"}.shuffle(r,
		func() (MountItem, podtest.Object) { return MountItem{Name: "n"}, podtest.Object{"name": "n"} },
		func(m *MountItem, o podtest.Object) {
			m.MountPath, m.SubPath, m.SubPathExpr, m.ReadOnly = text(), text(), text(), r.IntN(2) == 0
			o["mountPath"], o["subPath"], o["subPathExpr"], o["readOnly"] = m.MountPath, m.SubPath, m.SubPathExpr, m.ReadOnly
		})
	c.EditHandlers(func(kind HandlerKind, command []string) []string {
		handler := plain
		for key := range strings.SplitSeq(string(kind[1:])+"/exec", "/") {
			handler = handler[key].(podtest.Object)
		}
		command[0] = fmt.Sprint(kind)
		handler["command"] = command
		return command
	})
}

func TestDraftOfNothingIsEmpty(t *testing.T) {
	p, _ := Decode(podtest.WithValue("a"))
	d := p.Draft()
	d.Edit(p.Spec.Containers[0])
	if patch, err := d.Patch(); len(patch) > 0 || err != nil {
		t.Errorf("%v, %v", patch, err)
	}
	d.Edit(&Container{})
	if _, err := d.Patch(); err == nil {
		t.Error("an edit of another Pod's container was dropped without an error")
	}
}

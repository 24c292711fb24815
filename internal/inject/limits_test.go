package inject

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/testing/podtest"
)

// Each Pod has one long field and a long list. Reading that field again for each item would allocate a thousand times its length.
func TestALongFieldIsNotReadForEachItem(t *testing.T) {
	const items, fieldBytes = 1000, 200_000
	type object = podtest.Object
	long := strings.Repeat("./", fieldBytes/2)
	var mounts, containers []object
	for i := range items {
		mounts = append(mounts, object{"name": "conf", "mountPath": fmt.Sprint("/conf/", i), "subPath": "key"})
		containers = append(containers, object{"name": fmt.Sprint("c", i), "command": []string{"/app"}, "volumeMounts": mounts[:1]})
	}
	one := func(key string, value any) []object {
		c := object{"name": "web", "command": []string{"/app"}, "volumeMounts": mounts}
		c[key] = value
		return []object{c}
	}
	outer := object{"name": "conf", "mountPath": "/conf", "subPath": long}
	for name, spec := range map[string]object{
		"name":       {"containers": one("name", long)},
		"workingDir": {"containers": one("workingDir", long)},
		"subPath":    {"containers": one("volumeMounts", append([]object{outer}, mounts...))},
		"resources":  {"containers": containers, "resources": object{"limits": object{"memory": "1Gi", "other": long}}},
	} {
		spec["volumes"] = []object{{"name": "conf", "configMap": object{"name": "conf"}}}
		req := Request{Pod: decoded(t, podtest.JSON(object{"spec": spec})), Auto: true, HasPolicies: true}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := injector.Mutate(t.Context(), req)
		runtime.ReadMemStats(&after)
		check(t, err)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > items*fieldBytes/4 {
			t.Errorf("a long %s: %d MB are allocated", name, allocated>>20)
		}
	}
}

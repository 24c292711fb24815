package podtest

import (
	"fmt"
	"maps"
)

// Deployments returns n Deployments of a usual size, each with a reference. Their containers also get the given fields.
// Each Pod has a volume "shared", of the ConfigMap of that name.
func Deployments(n int, fields Object) []Object {
	deployments := make([]Object, n)
	for i := range deployments {
		name := fmt.Sprint("web-", i)
		labels := Object{"app": name}
		container := Object{
			"name": "web", "image": "example.com/web:1", "command": []string{"/app", "serve"},
			"env": []Object{
				{"name": "DB", "value": "sm://shop/" + name},
				{"name": "DSN", "value": "host=db password=$(DB)"},
				{"name": "MODE", "value": "production"},
			},
			"ports":          []Object{{"name": "http", "containerPort": 8080}},
			"readinessProbe": Object{"httpGet": Object{"path": "/healthz", "port": "http"}},
			"resources":      Object{"limits": Object{"memory": "256Mi"}, "requests": Object{"cpu": "100m", "memory": "128Mi"}},
		}
		maps.Copy(container, fields)
		spec := Object{"containers": []Object{container}, "volumes": []Object{{"name": "shared", "configMap": Object{"name": "shared"}}}}
		template := Object{"metadata": Object{"labels": labels}, "spec": spec}
		deployments[i] = Object{
			"apiVersion": "apps/v1", "kind": "Deployment", "metadata": Object{"name": name, "namespace": "shop", "labels": labels},
			"spec": Object{"selector": Object{"matchLabels": labels}, "template": template},
		}
	}
	return deployments
}

// The ways in which a container takes the ConfigMap "shared".
var (
	SharedByEnvFrom = Object{"envFrom": []Object{{"configMapRef": Object{"name": "shared"}}}}
	SharedByMount   = Object{"volumeMounts": []Object{{"name": "shared", "mountPath": "/conf"}}}
)

// Shared returns the ConfigMap "shared", whose keys hold no reference.
func Shared(keys int) Object {
	data := Object{}
	for i := range keys {
		data[fmt.Sprint("KEY_", i)] = fmt.Sprint("value ", i)
	}
	return Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": Object{"name": "shared", "namespace": "shop"}, "data": data}
}

// List returns the objects as one List.
func List(items []Object) Object { return Object{"apiVersion": "v1", "kind": "List", "items": items} }

// Package yamltest makes large YAML files of the usual shapes.
package yamltest

import (
	"strconv"
	"strings"
)

// A Shape is a head, and an item that is repeated with its number in place of @.
type Shape struct{ Name, head, item string }

// Shapes each have one reference, to sm://p/s.
var Shapes = []Shape{
	{"Helm values with comments", "password: sm://p/s\n", `## Settings of component @
component@:
  # -- Whether it is deployed
  enabled: true
  image:
    repository: example.com/app # without a tag
    tag: "1.@"
  # -- Requests and limits
  resources: {}
  #  limits:
  #    cpu: 100m
  ports: [80, 443]

`},
	{"Prometheus rules", "token: sm://p/s\ngroups:\n- name: all\n  rules:\n", `  # Pages whoever is on call.
  - alert: HighErrorRate@
    expr: rate(errors_total{job="api"}[5m]) > 0.5
    for: 10m
    labels:
      severity: page
    annotations:
      summary: "{{ $labels.instance }} is failing"
`},
	{"a flat list", "- sm://p/s\n", "- 10.0.@\n"},
	{"a comment on every line", "password: sm://p/s\n", "key@: value # why\n"},
	{"short lines and dense comments", "- sm://p/s\n", "- a: 1 # why\n  # note\n  b: 2\n"},
	{"many documents", "password: sm://p/s\n", "---\n# Source: @.yaml\nkind: Service\nmetadata:\n  name: web@\n"},
	{"a document in a string", "config: |\n  password: sm://p/s\n", "  # why\n  service@:\n    host: example.com\n    port: 80\n"},
}

// Text returns a file of about that many bytes.
func (s Shape) Text(size int) string {
	var b strings.Builder
	b.WriteString(s.head)
	for i := 0; b.Len() < size; i++ {
		b.WriteString(strings.ReplaceAll(s.item, "@", strconv.Itoa(i)))
	}
	return b.String()
}

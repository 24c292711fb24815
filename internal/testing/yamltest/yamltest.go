// Package yamltest makes large YAML and JSON files of the usual shapes.
package yamltest

import (
	"strconv"
	"strings"
)

// A Shape is a head, an item that is repeated with its number in place of @, and a tail.
type Shape struct {
	Name string
	// File is what such a file is called.
	File             string
	head, item, tail string
}

// Shapes each have one reference, to sm://p/s.
var Shapes = []Shape{
	{"Helm values with comments", "a.yaml", "password: sm://p/s\n", `## Settings of component @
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

`, ""},
	{"Prometheus rules", "a.yaml", "token: sm://p/s\ngroups:\n- name: all\n  rules:\n", `  # Pages whoever is on call.
  - alert: HighErrorRate@
    expr: rate(errors_total{job="api"}[5m]) > 0.5
    for: 10m
    labels:
      severity: page
    annotations:
      summary: "{{ $labels.instance }} is failing"
`, ""},
	{"a flat list", "a.yaml", "- sm://p/s\n", "- 10.0.@\n", ""},
	{"a comment on every line", "a.yaml", "password: sm://p/s\n", "key@: value # why\n", ""},
	{"short lines and dense comments", "a.yaml", "- sm://p/s\n", "- a: 1 # why\n  # note\n  b: 2\n", ""},
	{"many documents", "a.yaml", "password: sm://p/s\n", "---\n# Source: @.yaml\nkind: Service\nmetadata:\n  name: web@\n", ""},
	{"a document in a string", "a.yaml", "config: |\n  password: sm://p/s\n",
		"  # why\n  service@:\n    host: example.com\n    port: 80\n", ""},
	{"deep nesting under one key", "a.yaml", "a:\n b:\n  - c:\n     d:\n      - - e:\n",
		"           f@:\n            g: [1, 2]\n", "z: sm://p/s\n"},
	{"anchors far from their aliases", "a.yaml", "a: &a\n  b: sm://p/s\n", "c@: &c@\n  <<: *a\n  d: *c0\n", "e: *c1\n"},
	{"keys without values", "a.yaml", "password: sm://p/s\nhosts:\n", "  web@:\n", ""},
	{"CRLF line ends", "a.yaml", "\uFEFFpassword: sm://p/s\r\nusers:\r\n", "- name: u@\r\n  note: >\r\n    it's [a\r\n", ""},
	{"a flow list on one line", "a.yaml", "allowed: [", "10.0.@, ", "sm://p/s]\n"},
	{"YAML 1.2", "a.yaml", "%YAML 1.2\n---\n", "- {a: \"\\/@\", b: c?d}\n", "- sm://p/s\n"},
	{"a template that does not parse", "a.yaml", "password: sm://p/s\n", "a@:\n  b: http://c/d\n", "{{ end }}\n"},
	{"YAML with no telling name", "config", "password: sm://p/s\n", "a@:\n  b: \"c\"\n", ""},
	{"flat lines with no telling name", "config", "password: sm://p/s\n", "a@: b\n", ""},
	{"JSON saved as YAML", "a.yaml", "{\n  \"panels\": [\n", panel, "    \"sm://p/s\"\n  ]\n}\n"},
	{"JSON on one line, saved as YAML", "a.yaml", `{"a":[`, `{"b":{"c":["d, e",@]}},`, `"sm://p/s"]}`},
	{"JSON", "a.json", "{\n  \"panels\": [\n", panel, "    \"sm://p/s\"\n  ]\n}\n"},
	{"JSON with no telling name", "config", `{"a":[`, `{"b":"x@"},`, `"sm://p/s"]}`},
	{"JSON with a reference outside its strings", "a.json", `{"a":[`, `{"b":"x@"},`, `$(sm://p/s)]}`},
	{"JSON in a string", "a.yaml", "a.json: |\n  [\n", panel, "    \"sm://p/s\"]\n"},
}

const panel = `    {
      "id": @,
      "targets": [
        {
          "expr": "sum(rate(up{job=\"api\"}[5m]))",
          "options": {"legend": true}
        }
      ]
    },
`

// Text returns a file of about that many bytes.
func (s Shape) Text(size int) string {
	var b strings.Builder
	b.WriteString(s.head)
	for i := 0; b.Len() < size; i++ {
		b.WriteString(strings.ReplaceAll(s.item, "@", strconv.Itoa(i)))
	}
	b.WriteString(s.tail)
	return b.String()
}

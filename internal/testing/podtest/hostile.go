package podtest

import (
	"bytes"
	"fmt"
	"strings"
)

// Hostile holds Pods that are built to make the webhook use memory, by name. At scale 1 each is about the
// largest of its kind that the webhook reads.
var Hostile = map[string]func(s Scale) string{
	"a long mount name in each fault": func(s Scale) string {
		return web(`"env": [` + reference + `], "volumeMounts": [{"name": "` + s.repeat("v", 100_000) +
			`", "subPathExpr": "` + s.repeat("$(A)", 10_000) + `"}]`)
	},
	"one command for many containers": func(s Scale) string {
		return hostile(`"keyferry/wrap": "*", "command.keyferry/a": "[`+s.repeat(`\"x\",`, 33_000)+`\"x\"]"`,
			`"containers": [`+s.list(`{"name": "a"}`, 2000)+`]`)
	},
	"a long architecture": func(s Scale) string {
		return hostile(`"keyferry/wrap": "*"`, `"nodeSelector": {"kubernetes.io/arch": "`+s.repeat("x", 2<<20)+
			`"}, "containers": [`+s.list(`{"name": "c#", "image": "quay.io/i#"}`, 300)+`]`)
	},
	"entries that expand a long variable": func(s Scale) string {
		return web(`"env": [{"name": "A", "value": "` + strings.Repeat("x", 1000) + `"},` +
			s.list(`{"name":"B","value":"$(A)"}`, 250_000) + `]`)
	},
	"fewer entries that expand a long variable": func(s Scale) string {
		return web(`"env": [{"name": "A", "value": "` + strings.Repeat("x", 1000) + `"},` +
			s.list(`{"name":"B","value":"$(A)"}`, 130_000) + `]`)
	},
	"empty entries":    func(s Scale) string { return web(`"env": [` + reference + `,` + s.list(`{}`, 320_000) + `]`) },
	"empty containers": func(s Scale) string { return hostile("", `"containers": [`+s.list(`{}`, 320_000)+`]`) },
	"null containers":  func(s Scale) string { return hostile("", `"containers": [`+s.list(`null`, 1_000_000)+`]`) },
	"empty mounts": func(s Scale) string {
		return web(`"env": [` + reference + `], "volumeMounts": [` + s.list(`{}`, 320_000) + `]`)
	},
	"empty sources": func(s Scale) string {
		return web(`"env": [` + reference + `], "envFrom": [` + s.list(`{}`, 320_000) + `]`)
	},
	"empty volumes": func(s Scale) string {
		return hostile(`"keyferry/files": "*"`, `"volumes": [`+s.list(`{}`, 320_000)+`]`)
	},
	"empty arguments": func(s Scale) string {
		return web(`"env": [` + reference + `], "args": [` + s.list(`""`, 1_200_000) + `]`)
	},
	"a long command": func(s Scale) string {
		return hostile(`"keyferry/wrap": "*"`, `"containers": [{"name": "a", "command": [`+s.list(`""`, 1_200_000)+`]}]`)
	},
	"a long probe": func(s Scale) string {
		return web(`"env": [` + reference + `], "livenessProbe": {"exec": {"command": [` + s.list(`""`, 1_200_000) + `]}}`)
	},
	"a helper for each argument": func(s Scale) string {
		return web(`"env": [` + reference + `], "args": [` + s.list(`"$(A)"`, 320_000) + `]`)
	},
	"a helper for each entry": func(s Scale) string {
		return web(`"env": [` + reference + `,` + s.list(`{"name":"V#","value":"$(A)"}`, 120_000) + `]`)
	},
	"uses in one value": func(s Scale) string {
		return web(`"env": [` + reference + `], "args": ["` + s.repeat("$(A)", 430_000) + `"]`)
	},
	"malformed references":    func(s Scale) string { return web(`"env": [` + s.list(`{"name":"V#","value":"sm://x"}`, 190_000) + `]`) },
	"references in one value": func(s Scale) string { return web(`"args": ["` + s.repeat("$(sm://p/s)", 280_000) + `"]`) },
	"encoded references":      func(s Scale) string { return web(`"args": ["` + s.repeat("%24%28sm%3A%2F%2Fp%2Fs%29", 65_000) + `"]`) },
	"escaped JSON": func(s Scale) string {
		return web(`"env": [` + reference + `], "args": ["` + s.repeat(`\u0024(A)`, 410_000) + `"]`)
	},
	"names that need escaping": func(s Scale) string {
		return web(`"envFrom": [{}], "env": [` + reference + `, {"name": "` + s.repeat("<", 7_000_000) + `"}]`)
	},
	"unknown annotations": func(s Scale) string { return hostile(s.list(`"keyferry/#":""`, 400_000), "") },
	"unknown containers":  func(s Scale) string { return hostile(`"keyferry/wrap": "`+s.list("c#", 900_000)+`"`, "") },
	"deep paths": func(s Scale) string {
		return hostile(`"keyferry/files": "*"`, `"volumes": [{"name": "v", "secret": {"items": [`+
			s.list(`{"path": "#`+strings.Repeat("/a", 2000)+`"}`, 1200)+`]}}]`)
	},
	"copied mounts": func(s Scale) string {
		return hostile(`"keyferry/files": "*"`,
			`"volumes": [{"name": "v", "secret": {}}], "containers": [{"name": "a", "command": ["a"], "volumeMounts": [`+
				s.list(`{"name":"v","mountPath":"/#","subPath":"k"}`, 60_000)+`]}]`)
	},
	"pull secrets": func(s Scale) string {
		return hostile(`"keyferry/wrap": "*"`, `"imagePullSecrets": [`+s.list(`{"name":"a"}`, 300_000)+
			`], "containers": [{"name": "a", "image": "quay.io/a"}]`)
	},
	"resources": func(s Scale) string {
		return web(`"env": [` + reference + `], "resources": {"limits": {` + s.list(`"hugepages-#":1`, 380_000) + `}}`)
	},
	"many containers": func(s Scale) string {
		return hostile(`"keyferry/wrap": "*"`, `"containers": [`+s.list(`{"name":"c#","command":["a"]}`, 2000)+`]`)
	},
}

// HostileReview returns a review of one of them. Unlike Review, it leaves the Pod's JSON as it is written.
func HostileReview(name string, s Scale) []byte {
	return bytes.Replace(Review([]byte(`"POD"`)), []byte(`"POD"`), []byte(Hostile[name](s)), 1)
}

const reference = `{"name": "A", "value": "sm://p/s"}`

// A Scale is a share of a hostile Pod's full size.
type Scale float64

func (s Scale) repeat(text string, n int) string {
	return strings.Repeat(text, int(float64(n)*float64(s)))
}

// list repeats an item, with its number in place of each #.
func (s Scale) list(item string, n int) string {
	items := make([]string, max(1, int(float64(n)*float64(s))))
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func hostile(annotations, spec string) string {
	return `{"metadata": {"annotations": {` + annotations + `}}, "spec": {` + spec + `}}`
}

func web(fields string) string {
	return hostile("", `"containers": [{"name": "web", "command": ["/app"], `+fields+`}]`)
}

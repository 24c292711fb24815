package inject

import (
	"fmt"
	"strings"
	"testing"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/delivery"
	"github.com/keyferry/keyferry/internal/inject/wrap"
)

func add(path, value string) string {
	return fmt.Sprintf(`{"op": "add", "path": %q, "value": %s}`, path, value)
}

func annotation(key, value string) string {
	return add("/metadata/annotations/"+strings.ReplaceAll(key, "/", "~1"), `"`+value+`"`)
}

// A Pod from before format 7 is never patched. It is denied if that would leave a reference as text, or let data name a secret.
func TestPodOfAnEarlierFormatIsLeftOrDenied(t *testing.T) {
	const (
		web    = "/spec/containers/0"
		plain  = `{"name": "other", "command": ["/other"]}`
		direct = `{"name": "other", "command": ["/other"], "env": [{"name": "A", "value": "sm://p/s"}]}`
		hidden = `{"name": "other", "command": ["/other"], "envFrom": [{"secretRef": {"name": "s"}}]}`
		file   = `{"name": "other", "command": ["/other"], "env": [{"name": "LOG_FILE", "value": "/log"}]}`
		copied = `{"name": "other", "command": ["sh"], "volumeMounts": [{"name": "keyferry-bin", "mountPath": "/keyferry/bin"},
			{"name": "keyferry-run", "mountPath": "/keyferry/run", "subPath": "other"}]}`
		denied = diag.PodUnsupported
	)
	auto := annotation(contract.WrapKey, contract.Auto)
	ephemeral := func(c string) string { return add("/spec/ephemeralContainers", `[{"name": "running"}, `+c+`]`) }
	for _, c := range []struct {
		format int
		edits  []string
		want   diag.Code
	}{
		{2, []string{add("/spec/containers/-", plain)}, ""},
		{2, []string{add("/spec/containers/-", direct)}, denied},
		{2, []string{add("/spec/containers/-", hidden), auto}, denied},
		{2, []string{add("/spec/containers/-", file), auto}, ""},
		{2, []string{ephemeral(plain)}, ""},
		{2, []string{ephemeral(direct)}, denied},
		{2, []string{add(web+"/env/0", `{"name": "A", "value": "sm://p/s"}`)}, ""},
		{2, []string{add(web+"/env/-", `{"name": "A", "value": "x$(URL)"}`)}, denied},
		{2, []string{add(web+"/args/-", `"$(URL)"`)}, denied},
		{2, []string{add(web+"/livenessProbe", `{"exec": {"command": ["/ping"]}}`)}, denied},
		{2, []string{add(web+"/livenessProbe", `{"httpGet": {"path": "/$(sm://p/s)"}}`)}, denied},
		{2, []string{add(web+"/volumeMounts/-", `{"name": "conf", "mountPath": "/more"}`)}, denied},
		{2, []string{annotation(contract.RefreshAnnotation, "1h")}, denied},
		{2, []string{annotation(contract.EnvAnnotation, "URL")}, denied},
		{3, []string{annotation(contract.CommandAnnotationPrefix+"web", `[\"/app\"]`)}, denied},
		{2, []string{add("/spec/containers/-", copied)}, denied},
		{4, []string{add("/metadata/annotations", "{}"), add("/spec/containers/-", plain)}, ""}, // kubectl debug --copy-to
		{6, []string{add("/metadata", "{}"), add("/spec/containers/-", plain)}, ""},
		{6, []string{add(web+"/env/-", `{"name": "BODY", "value": "an outsider's"}`)}, denied},
	} {
		object := edited(t, readYAML(t, fmt.Sprintf("../runner/testdata/stored/format-%d.yaml", c.format)), c.edits...)
		result, _ := mutate(t, object)
		for _, problems := range []diag.List{result.Diagnostics, injector.Validate(t.Context(), requestFor(t, object)).Diagnostics} {
			var got diag.Code
			if len(problems) > 0 {
				got = problems[0].Code
			}
			if got != c.want || len(result.Patch) > 0 {
				t.Errorf("format %d, %s: %v, %+v", c.format, c.edits, problems, result.Patch)
			}
		}
	}
}

func TestWhatHasAnEarlierFormatStaysEditable(t *testing.T) {
	stored := readYAML(t, "../runner/testdata/stored/format-2.yaml")
	old := decoded(t, stored)
	updated := decoded(t, stored)
	updated.Spec.Containers[0].Command = wrap.Undo(old.Spec.Containers[0]).Command
	result, err := injector.Update(t.Context(), Request{Pod: updated, Old: old})
	check(t, err)
	if patch, _ := result.Patch.JSON(); len(result.Diagnostics) > 0 || !strings.Contains(string(patch), "--declared=URL,TEXT") {
		t.Errorf("a second kubectl apply: %s, %v", patch, result.Diagnostics)
	}

	sidecar := add("/spec/containers/-", `{"name": "other", "command": ["/other"], "envFrom": [{"secretRef": {"name": "s"}}]}`)
	template := decoded(t, edited(t, stored, sidecar))
	got := ValidateTemplate(Request{Pod: template, Old: template, Auto: true}).Diagnostics
	if len(got) != 1 || len(got.Warnings()) != 1 {
		t.Errorf("scaling a workload: %v", got)
	}
}

// Once kubectl debug --copy-to has replaced the only wrapped command, or dropped the installer, the copy gets this release's runner.
func TestDebugCopyOfAnotherReleasesPod(t *testing.T) {
	shell := add("/spec/containers/0/command", `["sh"]`)
	for _, c := range []struct{ format, edit string }{{"2", shell}, {"7", shell}, {"2", add("/spec/initContainers", "[]")}} {
		_, object := mutate(t, edited(t, readYAML(t, "../runner/testdata/stored/format-"+c.format+".yaml"), c.edit))
		p := decoded(t, object)
		image, _ := delivery.RunnerImage(p)
		flags := wrap.Flags(p.Spec.Containers[0])
		if image != injector.RunnerImage || flags.Format != contract.Format || len(flags.Copies) != 1 {
			t.Errorf("%s: runner %s, %+v", c, image, flags)
		}
	}
}

// The release that wrote format 7 would have wrapped such a Pod again, to inspect a mount that its runner does not know.
func TestMountThatAFrozenPodLacksACopyOf(t *testing.T) {
	stored := edited(t, readYAML(t, "../runner/testdata/stored/format-7.yaml"), annotation(contract.WrapKey, contract.Auto))
	if result, _ := mutate(t, stored); len(result.Diagnostics)+len(result.Patch) > 0 {
		t.Errorf("a mount that the runner inspects: %+v", result)
	}
	const mount = `{"name": "more", "mountPath": "/more"}`
	for _, edit := range []string{
		add("/spec/containers/0/volumeMounts/-", mount),
		add("/spec/containers/-", `{"name": "other", "command": ["/other"], "volumeMounts": [`+mount+`]}`),
	} {
		object := edited(t, stored, edit, add("/spec/volumes/-", `{"name": "more", "secret": {"secretName": "more"}}`))
		if result, _ := mutate(t, object); len(result.Diagnostics) != 1 || result.Diagnostics[0].Code != diag.FileNotResolved {
			t.Errorf("with no policies, %s gives %v", edit, result.Diagnostics)
		}
		if result, _ := mutate(t, edited(t, object, annotation(contract.FilesAnnotation, "-more"))); len(result.Diagnostics) > 0 {
			t.Errorf("after the advice, %s gives %v", edit, result.Diagnostics)
		}
		// Without the annotation, the policies would say to wait for the webhook, and doctor to restart the Pod.
		result, patched := mutate(t, edited(t, object, annotation("policies", "yes")))
		if len(result.Patch) != 1 || !strings.Contains(decoded(t, patched).Annotations()[contract.UnresolvedAnnotation], "volume more") {
			t.Errorf("with the policies, %s gives %+v", edit, result)
		}
	}
}

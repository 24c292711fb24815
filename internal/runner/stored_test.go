package runner

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/inject/wrap"
	"github.com/keyferry/keyferry/internal/pod"
)

// testdata/stored holds a Pod as each format's release wrapped it. Add a file for a new format; never edit one.
// Its commands print what they get, and its annotations want-app and want-hooks say what that must be.
// Its annotation mounted-file is the content of its first copied mount, and entrypoint is what its installer read.
func TestStoredPodsKeepWorking(t *testing.T) {
	paths, _ := filepath.Glob("testdata/stored/*.yaml")
	if len(paths) == 0 {
		t.Fatal("no stored Pods")
	}
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			c := newContainer(t).installed()
			object, err := yaml.YAMLToJSON([]byte(c.read(path)))
			check(t, err)
			view, err := pod.Decode(object)
			check(t, err)
			later := &inject.Injector{RunnerImage: "example.com/keyferry:later"}
			req := inject.Request{Pod: view, Namespace: "shop", Auto: true, HasPolicies: view.Labels()[contract.ResolvedLabel] != ""}
			result, err := later.Mutate(t.Context(), req)
			if faults := later.Validate(t.Context(), req).Diagnostics; err != nil ||
				len(result.Patch)+len(result.Diagnostics)+len(faults) > 0 || len(result.Wrapped) != len(view.Spec.Containers) {
				t.Errorf("the webhook does not leave it alone: %+v, %v, %s", result, err, faults)
			}

			var stored corev1.Pod
			check(t, json.Unmarshal(object, &stored))
			spec := &stored.Spec.Containers[0]
			env, argv := kubelet{secret: map[string]string{"USER": "sm://shop-prod/config?key=user"}}.start(spec)
			for name, value := range env {
				c.env = append(c.env, name+"="+value)
			}
			c.google.Set("shop-prod/db", "pw")
			c.google.Set("shop-prod/config", `{"user": "alice", "D": "field", "URL": "field"}`)
			start := func(argv []string) *started {
				end := slices.Index(argv, "--")
				return c.with(argv[2:end]...).start(argv[end+1:]...)
			}

			check(t, os.Mkdir(c.dir+contract.OriginalsDir, 0o700))
			c.write("keyferry/src/0", stored.Annotations["mounted-file"])
			c.write("keyferry/bin/entrypoint-web.json", stored.Annotations["entrypoint"])
			for _, preparer := range stored.Spec.InitContainers {
				for _, mount := range preparer.VolumeMounts {
					if mount.Name == contract.RunVolume {
						check(t, os.MkdirAll(c.dir+mount.MountPath, 0o700))
					}
				}
				if preparer.Name != contract.InstallerName {
					check(t, exec.Command(c.binary, preparer.Command[1:]...).Run())
				}
			}
			app := start(argv)
			<-app.stderr.written
			for _, handler := range view.Spec.Containers[0].Handlers() {
				command := handler.Exec.Command
				if len(command) == 0 {
					continue
				}
				if wrap.IsGateOnly(handler) {
					check(t, exec.Command(c.binary, command[1:]...).Run())
				} else if got, _ := start(command).wait(0); got != stored.Annotations["want-hooks"] {
					t.Errorf("%q printed %q", command, got)
				}
			}
			check(t, app.cmd.Process.Signal(syscall.SIGTERM))
			exitCode := -1
			if stored.Annotations[contract.RefreshAnnotation] != "" {
				exitCode = 128 + int(syscall.SIGTERM)
			}
			if got, _ := app.wait(exitCode); got != stored.Annotations["want-app"] {
				t.Errorf("the app printed %q", got)
			}
		})
	}
}

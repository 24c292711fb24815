//go:build e2e

package chart

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/keyferry/keyferry/internal/testing/podtest"
	"github.com/keyferry/keyferry/internal/webhook"
	"github.com/keyferry/keyferry/test/internal/cluster"
	"github.com/keyferry/keyferry/test/internal/harness"
)

const repository = "example.com/keyferry"

var (
	fullDigest  = "sha256:" + strings.Repeat("1", 64)
	fullImage   = repository + "@" + fullDigest
	runnerImage = repository + "@sha256:" + strings.Repeat("2", 64)
)

// imageForPods returns the image that Pods get from the stream's webhook, if its image was built with runnerImage.
func imageForPods(t *testing.T, stream string) string {
	t.Helper()
	var deployment appsv1.Deployment
	harness.Check(t, yaml.Unmarshal(podtest.JSON(objects(t, stream)["Deployment/keyferry"]), &deployment))
	env := map[string]string{"KEYFERRY_BUILT_RUNNER_IMAGE": runnerImage}
	for _, v := range deployment.Spec.Template.Spec.Containers[0].Env {
		env[v.Name] = v.Value
	}
	settings, err := webhook.ReadSettings(func(name string) string { return env[name] })
	harness.Check(t, err)
	return settings.RunnerImage
}

func TestChartGivesPodsTheRunnerImage(t *testing.T) {
	eachHelm(t, func(t *testing.T, helm harness.Helm) {
		for _, c := range []struct {
			image    string
			settings object
			want     string
		}{
			{fullImage, object{}, runnerImage},
			{"mirror." + fullImage, object{}, "mirror." + fullImage},
			{fullImage, object{"KEYFERRY_RUNNER_IMAGE": fullImage}, fullImage},
			{"mirror." + fullImage, object{"KEYFERRY_RUNNER_IMAGE": "mirror." + runnerImage}, "mirror." + runnerImage},
		} {
			stream, err := render(helm, cluster.Version, object{
				"image": c.image, "caBundle": string(harness.Cert.PEM), "webhook": object{"enabled": true, "settings": c.settings},
			})
			harness.Check(t, err)
			if got := imageForPods(t, stream); got != c.want {
				t.Errorf("with %s and %v, Pods get %s; want %s", c.image, c.settings, got, c.want)
			}
		}
	})
}

// Package webhook reads the settings and wires admission to inject. The
// function and the server both serve the handler that New returns.
package webhook

import (
	"log/slog"
	"net/http"

	"github.com/keyferry/keyferry/internal/image"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/version"
	"github.com/keyferry/keyferry/internal/webhook/admission"
)

// A Recorder counts what the webhook does. It is an interface so that the function links no metrics library.
type Recorder interface {
	admission.Recorder
	// Watch returns images, with each lookup counted.
	Watch(images inject.Images) inject.Images
}

// New returns the webhook's handler.
func New(s Settings, log *slog.Logger) http.Handler {
	var images inject.Images = image.New(s.Lookups)
	if s.Recorder != nil {
		images = s.Recorder.Watch(images)
	}
	return admission.NewHandler(admission.Config{
		Reviewer:  reviewer{&inject.Injector{RunnerImage: s.RunnerImage, Images: images}, s.Injection},
		Weigh:     weigh,
		NewObject: newObject,
		Decoder:   pod.Decoder,
		Log:       log,
		Recorder:  s.Recorder,
		Tokens:    s.Tokens,
		Version:   version.String(),
		Project:   s.Project,
	})
}

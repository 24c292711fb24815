// Package webhook reads the settings and wires admission to inject. The
// function and the server both serve the handler that New returns.
package webhook

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/keyferry/keyferry/internal/diag"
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

// The API server puts the webhook's name and a slash before this key.
const auditWrapped = "wrapped"

// maxLoggedFaults keeps a line short. The denial has the rest.
const maxLoggedFaults = 10

// A reviewer sends each request that concerns us to the injector, and allows all others.
type reviewer struct {
	injector *inject.Injector
	options  inject.Options
}

func (r reviewer) Review(ctx context.Context, req *admission.Request) (admission.Decision, error) {
	path, hasPod := pod.TemplatePath(req.Kind.Group, req.Kind.Kind)
	creates := req.Operation == admissionv1.Create && req.SubResource == ""
	edits := req.Operation == admissionv1.Update && req.SubResource == ""
	addsEphemeral := req.Operation == admissionv1.Update && req.SubResource == "ephemeralcontainers"

	isPod, isWorkload := hasPod && path == "", hasPod && path != ""
	admitsPod := isPod && (creates || addsEphemeral)
	editsPod := isPod && edits
	validatesWorkload := isWorkload && (creates || edits) && req.Route.Validate
	if !admitsPod && !editsPod && !validatesWorkload {
		return admission.Decision{}, nil
	}

	current, old, err := podsOf(req, path)
	if err != nil && editsPod {
		return admission.Decision{}, nil // an update that we cannot read is the API server's to judge
	}
	if err != nil {
		unreadable := diag.Errorf(diag.ObjectUnreadable, "Keyferry cannot read this %s: %v", req.Kind.Kind, err)
		return admission.Decision{Denial: diag.List{unreadable}, Summary: "unreadable object"}, nil
	}

	request := inject.Request{
		Pod: current, Old: old, Namespace: req.Namespace,
		Auto: req.Route.Auto, HasPolicies: req.Route.HasPolicies, Options: r.options.WithDelivery(req.Route.Delivery),
	}
	var result inject.Result
	switch {
	case editsPod && req.Route.Validate:
		result = inject.ValidateUpdate(request)
	case editsPod:
		result, err = r.injector.Update(ctx, request)
	case validatesWorkload:
		isIntermediate := req.Kind.Kind == "ReplicaSet" || req.Kind.Kind == "Job"
		request.FromStored = isIntermediate && holderOf(req.Object).Metadata.HasController()
		result = inject.ValidateTemplate(request)
	case req.Route.Validate:
		result = r.injector.Validate(ctx, request)
	default:
		result, err = r.injector.Mutate(ctx, request)
	}
	if err != nil {
		return admission.Decision{}, err
	}
	return decide(current, result)
}

// newObject returns what a review's object is decoded into. The inner pointer stays nil if there is none.
func newObject() any { return new(*pod.Holder) }

func holderOf(object any) *pod.Holder { return *cmp.Or(object, newObject()).(**pod.Holder) }

// podsOf returns the Pod at path in the request's object and, for an update, in the old one.
func podsOf(req *admission.Request, path string) (current, old *pod.Pod, err error) {
	if req.Unreadable != nil {
		return nil, nil, req.Unreadable
	}
	current, err = holderOf(req.Object).PodAt(path)
	if err == nil && req.Operation == admissionv1.Update {
		old, err = holderOf(req.OldObject).PodAt(path)
	}
	return current, old, err
}

func decide(p *pod.Pod, result inject.Result) (d admission.Decision, err error) {
	d = admission.Decision{Name: p.Name(), Warnings: result.Diagnostics.Warnings(), Denial: result.Diagnostics.Errors()}
	if len(d.Denial) > 0 {
		// A cause may quote the Pod, so the log gets only places and codes.
		var places []string
		for _, fault := range d.Denial[:min(len(d.Denial), maxLoggedFaults)] {
			places = append(places, fmt.Sprintf("%s [%s]", cmp.Or(fault.Location.String(), "Pod"), fault.Code))
		}
		d.Summary = "faults in " + strings.Join(places, "; ")
		return d, nil
	}
	if len(result.Wrapped) > 0 {
		names := strings.Join(result.Wrapped, ",")
		d.AuditAnnotations, d.Summary = map[string]string{auditWrapped: names}, "wrapped "+names
	}
	if len(result.Patch) > 0 {
		d.Patch, err = result.Patch.JSON()
	}
	return d, err
}

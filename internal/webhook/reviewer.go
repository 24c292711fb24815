package webhook

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/webhook/admission"
)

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
	creates, updates := req.Operation == admissionv1.Create, req.Operation == admissionv1.Update
	isPod := hasPod && path == ""
	switch {
	case isPod && updates && req.SubResource == "" && !req.Route.Validate:
		return reapply(req)
	case isPod && creates && req.SubResource == "":
	case isPod && updates && req.SubResource == "ephemeralcontainers":
	case hasPod && !isPod && (creates || updates) && req.SubResource == "" && req.Route.Validate:
	default:
		return admission.Decision{}, nil
	}

	request := inject.Request{Namespace: req.Namespace, Auto: req.Route.Auto, Options: r.options}
	var err error
	if request.Pod, err = podOf(req.Object, path); err == nil && updates {
		request.Old, err = podOf(req.OldObject, path)
	}
	if err != nil {
		return unreadable(req, err), nil
	}

	var result inject.Result
	switch {
	case !isPod:
		result = inject.ValidateTemplate(request.Pod, request.Old, r.options)
	case req.Route.Validate:
		result = r.injector.Validate(ctx, request)
	default:
		if result, err = r.injector.Mutate(ctx, request); err != nil {
			return admission.Decision{}, err
		}
	}
	return decide(request.Pod, result)
}

// A view is an object that was decoded with its review.
type view struct{ pod.Holder }

func newView() admission.View { return new(view) }

func (v *view) Holds(kind metav1.GroupVersionKind) bool {
	path, hasPod := pod.TemplatePath(kind.Group, kind.Kind)
	if !hasPod {
		return true // nothing is read from it
	}
	p := v.PodAt(path)
	return p != nil && p.IsRegular()
}

func podOf(object admission.Object, path string) (*pod.Pod, error) {
	if v, decoded := object.View.(*view); decoded {
		return v.PodAt(path), nil
	}
	return pod.DecodeAt[pod.Pod](object.JSON, path)
}

// reapply never denies: an update that it cannot read is the API server's to judge.
func reapply(req *admission.Request) (admission.Decision, error) {
	updated, updatedErr := podOf(req.Object, "")
	old, oldErr := podOf(req.OldObject, "")
	var patch pod.Patch
	var err error
	if updatedErr == nil && oldErr == nil {
		patch, err = inject.Reapply(updated, old)
	}
	if err != nil || len(patch) == 0 {
		return admission.Decision{}, err
	}
	return decide(updated, inject.Result{Patch: patch})
}

func unreadable(req *admission.Request, err error) admission.Decision {
	return admission.Decision{
		Denial:  diag.List{diag.Errorf(diag.ObjectUnreadable, "Keyferry cannot read this %s: %v", req.Kind.Kind, err)},
		Summary: "unreadable object",
	}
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

package doctor

import (
	"fmt"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/inject/delivery"
	"github.com/keyferry/keyferry/internal/register"
	"github.com/keyferry/keyferry/internal/register/platform"
)

// registeredDelivery is empty if the registration leaves the choice to the webhook.
func (e *exam) registeredDelivery() contract.Delivery {
	if e.mutating == nil {
		return ""
	}
	return register.OptionsOf(e.mutating).Delivery
}

// nodesSuitDelivery fails only if Pods get image volumes. Otherwise it says whether they could.
func (e *exam) nodesSuitDelivery() *Result {
	sawPlatform := len(e.platform.Nodes) > 0 || e.platform.Autopilot
	if !sawPlatform || e.trial.admitted == nil {
		return nil
	}
	used := contract.DeliveryInit
	if _, mounted := delivery.RunnerImage(e.trial.admitted); mounted {
		used = contract.DeliveryImageVolume
	}
	support, why := e.platform.ImageVolumes()

	fix := e.fixRegister() + "   (it switches to the installer); then delete the Pods that cannot start"
	redetect := e.fixRegister("--delivery auto")
	registered := e.registeredDelivery()
	isIgnored := registered != "" && registered != used
	if isIgnored {
		fix = "deploy this release's webhook"
	}
	switch {
	case used == contract.DeliveryImageVolume && support == platform.Unsupported:
		return fail(diag.NodeTooOld, why, fix)
	case isIgnored:
		cause := fmt.Sprintf("the registration asks for the delivery %s, but the webhook is older, and uses %s", registered, used)
		return warn(diag.RegistrationOutdated, cause, fix)
	case used == contract.DeliveryImageVolume && support == platform.Doubtful:
		return warn(diag.NodeTooOld, why, "make sure of the feature gate ImageVolume and the runtime, or: "+redetect)
	case used == contract.DeliveryImageVolume:
		return ok()
	case support == platform.Supported:
		return &Result{Status: diag.OK, Cause: why + ", which starts Pods sooner: " + redetect}
	}
	return &Result{Status: diag.OK, Cause: "Pods get the installer; " + why}
}

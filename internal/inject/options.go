package inject

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject/delivery"
	"github.com/keyferry/keyferry/internal/pod"
	"github.com/keyferry/keyferry/internal/setting"
)

// Options are the operator's settings. The zero value has the defaults.
type Options struct {
	autoSkip       nameSet // nil for proxyContainers
	pipelineLabels nameSet // nil for the defaults
	noPodLookup    bool
	pinImages      *bool // nil for all Pods but an operator's
	delivery       delivery.Options
}

// proxyContainers are those that Istio, Linkerd and Knative add. They take values from Secrets and tokens, and never a reference.
var proxyContainers = nameSet{
	"istio-proxy": true, "istio-init": true, "istio-validation": true,
	"linkerd-proxy": true, "linkerd-init": true, "linkerd-network-validator": true,
	"queue-proxy": true,
}

// ReadOptions reads the options from the webhook's environment variables. Its error has a line for each bad one.
func ReadOptions(getenv func(string) string) (o Options, err error) {
	r := setting.Reader{Getenv: getenv}
	r.Read("KEYFERRY_AUTO_SKIP", o.setAutoSkip)
	r.Read("KEYFERRY_PIPELINE_LABELS", o.setPipelineLabels)
	r.Read("KEYFERRY_POD_LOOKUP", func(value string) error {
		on, err := parseSwitch(value)
		o.noPodLookup = !on
		return err
	})
	r.Read("KEYFERRY_PIN_IMAGES", func(value string) error {
		on, err := parseSwitch(value)
		o.pinImages = &on
		return err
	})
	r.Read("KEYFERRY_INSTALLER_RESOURCES", o.setInstallerResources)
	r.Read("KEYFERRY_DELIVERY", o.setDelivery)
	return o, r.Err()
}

// PodLookup reports whether a Pod reads an entrypoint that the webhook cannot.
func (o Options) PodLookup() bool { return !o.noPodLookup }

// WithDelivery returns the options for a registration that carries a delivery. An empty one leaves KEYFERRY_DELIVERY in force.
func (o Options) WithDelivery(d contract.Delivery) Options {
	o.delivery.Method = cmp.Or(d, o.delivery.Method)
	return o
}

func (o Options) skipsInAuto(container string) bool {
	return o.autoSkip.hasOrDefault(container, proxyContainers)
}

func (o *Options) setAutoSkip(list string) error {
	names, ok := parseNames(list)
	if !ok || names["*"] {
		return fmt.Errorf("%q is not a list of container names; write it like default,vault-agent, or none", list)
	}
	delete(names, "none")
	o.autoSkip = names
	return nil
}

func (o *Options) setPipelineLabels(list string) error {
	o.pipelineLabels = nameSet{}
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		label := strings.TrimSpace(item)
		if len(validation.IsQualifiedName(label)) > 0 {
			return fmt.Errorf("%q is not a label's key; write the list like default,example.com/job, or none", label)
		}
		o.pipelineLabels[label] = true
	}
	delete(o.pipelineLabels, "none")
	return nil
}

func (o *Options) setDelivery(value string) (err error) {
	o.delivery.Method, err = contract.ParseDelivery(value)
	return err
}

func (o *Options) setInstallerResources(list string) error {
	o.delivery.Resources = corev1.ResourceList{}
	for item := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(item, "=")
		name := corev1.ResourceName(strings.TrimSpace(key))
		quantity, err := resource.ParseQuantity(strings.TrimSpace(value))
		if err != nil || quantity.Sign() <= 0 || name != corev1.ResourceCPU && name != corev1.ResourceMemory {
			return fmt.Errorf("%q is not an amount of cpu or memory; write it like cpu=100m,memory=32Mi", item)
		}
		o.delivery.Resources[name] = quantity
	}
	return nil
}

func parseSwitch(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "on":
		return true, nil
	case "off":
		return false, nil
	}
	on, err := strconv.ParseBool(value) // YAML turns an unquoted on into true
	if err != nil {
		return false, fmt.Errorf("%q is neither on nor off", value)
	}
	return on, nil
}

// pipelineLabels are the defaults of KEYFERRY_PIPELINE_LABELS.
var pipelineLabels = nameSet(pod.NamedOf(contract.PipelineLabels))

// IsPipeline reports whether a Pod with these labels belongs to a pipeline.
func (o Options) IsPipeline(labels map[string]string) bool {
	for label := range labels {
		if o.pipelineLabels.hasOrDefault(label, pipelineLabels) {
			return true
		}
	}
	return false
}

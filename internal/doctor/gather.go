package doctor

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/keyferry/keyferry/internal/inject/delivery"
	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/register"
	"github.com/keyferry/keyferry/internal/register/platform"
)

func (e *exam) gather(ctx context.Context, config *rest.Config) error {
	c, err := kube.New(config)
	if err != nil {
		return err
	}

	if e.platform, err = platform.Read(ctx, c); err != nil {
		return err
	}

	group := "/apis/admissionregistration.k8s.io/v1/"
	if e.platform.IsBefore(16) {
		group = "/apis/admissionregistration.k8s.io/v1beta1/"
	}
	read := map[string]*register.Configuration{}
	for _, kind := range []string{register.MutatingKind, register.ValidatingKind} {
		read[kind], err = kube.Get[register.Configuration](ctx, c, group+strings.ToLower(kind)+"s/"+register.Name)
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot read the %s: %w", kind, err)
		}
	}
	e.mutating, e.validating = read[register.MutatingKind], read[register.ValidatingKind]
	namespace, err := kube.Get[corev1.Namespace](ctx, c, "/api/v1/namespaces/"+e.Namespace)
	if err != nil {
		return fmt.Errorf("cannot read the namespace: %w; choose one with -n", err)
	}
	e.namespaceLabels = namespace.Labels

	if !e.platform.IsBefore(register.SincePolicies) {
		e.missingGuard = findMissing(ctx, c, "validating", register.UnresolvedPolicy)
	}
	if !e.platform.IsBefore(register.SinceSelection) {
		e.missingSelection = findMissing(ctx, c, "mutating",
			register.LabelPolicy, register.SecretsPolicy, register.ConfigMapsPolicy)
	}
	if err := e.examineContents(ctx, c); err != nil {
		return err
	}

	if e.platform.IsBefore(register.SinceDryRun) {
		return nil // it might ignore dryRun, and create the Pod
	}
	if e.trial, err = e.try(ctx, c); err != nil {
		return err
	}
	e.plugins = readPlugins(ctx, c)
	if !e.trial.isWrapped(referenceContainer) {
		return nil
	}
	if image, _ := delivery.RunnerImage(e.trial.admitted); image != "" && wantsRun(e) {
		e.run, err = e.runRealPod(ctx, c, image)
	}
	return err
}

// findMissing returns the policies and bindings that the cluster lacks, or nil if the user may not read them.
func findMissing(ctx context.Context, c kube.Client, phase string, names ...string) []string {
	missing := []string{}
	for _, resource := range []string{phase + "admissionpolicies", phase + "admissionpolicybindings"} {
		for _, name := range names {
			err := c.Get().AbsPath("/apis/admissionregistration.k8s.io/v1", resource, name).Do(ctx).Error()
			if apierrors.IsNotFound(err) {
				missing = append(missing, resource+"/"+name)
			} else if err != nil {
				return nil
			}
		}
	}
	return missing
}

var pluginMetric = regexp.MustCompile(`(?m)^apiserver_admission_controller_admission_\w+_count\{name="(\w+)"`)

// readPlugins returns the admission plugins that have run. Few users may read metrics, so a failure gives an empty set.
func readPlugins(ctx context.Context, c kube.Client) map[string]bool {
	plugins := map[string]bool{}
	metrics, _ := c.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	for _, match := range pluginMetric.FindAllSubmatch(metrics, -1) {
		plugins[string(match[1])] = true
	}
	return plugins
}

// Package install brings a cluster's registration to what suits the cluster, from whatever it had.
package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/inject"
	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/register"
	"github.com/keyferry/keyferry/internal/register/platform"
)

// sinceApply is the first minor version whose server-side apply keeps what a later kubectl apply needs to remove our fields.
const sinceApply = 19

// A Request is what the user asked for.
type Request struct {
	Options register.Options
	// IsGiven tells a flag that was left out, and keeps its earlier value, from one that was cleared.
	IsGiven   func(flag string) bool
	Injection inject.Options // the webhook's settings
}

// A Plan is a registration, and the writes that lead to it. The API server has accepted each as a dry run.
type Plan struct {
	Registration *register.Registration
	Choices      []Choice
	// Labelled are the objects that lose OldLabel.
	Labelled []Labelled
	// Replacements says how the running Pods' replacements will differ from them.
	Replacements []analyze.Change
	// Unread says why those two may be incomplete. Whoever may register need not be allowed to list every Pod and Secret.
	Unread error

	live       *live
	delivery   contract.Delivery
	stages     [][]Change
	namespaces map[string]map[string]string // the labels of each
}

// NewPlan reads the cluster, and changes nothing.
func NewPlan(ctx context.Context, c kube.Client, request Request) (*Plan, error) {
	p := &Plan{}
	if err := p.prepare(ctx, c, request); err != nil {
		return nil, p.withoutTokens(err)
	}
	return p, nil
}

func (p *Plan) prepare(ctx context.Context, c kube.Client, request Request) error {
	cluster, err := platform.Read(ctx, c)
	if err != nil {
		return err
	}
	if cluster.IsBefore(sinceApply) {
		return fmt.Errorf("install needs Kubernetes 1.%d; use keyferry manifest --kube-version %s with kubectl apply",
			sinceApply, cluster.Version)
	}
	if p.live, err = readLive(ctx, c); err != nil {
		return err
	}

	s := choose(request, cluster, p.live)
	if edits := p.live.findEdits(ctx, s.earlier); len(edits) > 0 {
		s.say("edits by hand", "dropped", strings.Join(edits, ", "))
	}
	p.Choices, p.delivery = s.choices, s.Delivery
	if p.Registration, err = s.build(); err != nil {
		return err
	}
	if p.stages, err = p.live.stages(ctx, p.Registration, s.Options); err != nil {
		return err
	}

	if p.Labelled, err = p.live.findLabelled(ctx); err != nil {
		return err
	}
	p.Unread = p.readContents(ctx, c, request.Injection)
	return nil
}

// Apply makes the writes. If it stops halfway, the cluster still has a registration that works, and another run completes it.
func (p *Plan) Apply(ctx context.Context) error {
	for _, stage := range p.stages {
		if err := p.live.writeStage(ctx, stage); err != nil {
			return p.withoutTokens(fmt.Errorf("%w; run keyferry install again with the same flags", err))
		}
	}
	var errs []error
	for _, o := range p.Labelled { // last, or the policy that set the label would set it again
		errs = append(errs, p.live.unlabel(ctx, o))
	}
	return errors.Join(errs...)
}

func (p *Plan) withoutTokens(err error) error {
	var configurations []*register.Configuration
	if p.live != nil {
		configurations = append(configurations, p.live.mutating, p.live.validating)
	}
	if p.Registration != nil {
		configurations = append(configurations, &p.Registration.Mutating)
	}
	return errors.New(register.HideTokens(err.Error(), configurations...))
}

// Changes returns each object's change once, in order.
func (p *Plan) Changes() (changes []Change) {
	for _, c := range slices.Concat(p.stages...) {
		if !slices.ContainsFunc(changes, func(earlier Change) bool { return earlier.String() == c.String() }) {
			changes = append(changes, c)
		}
	}
	return changes
}

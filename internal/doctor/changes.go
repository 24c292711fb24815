package doctor

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/keyferry/keyferry/internal/analyze"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/kube"
	"github.com/keyferry/keyferry/internal/register"
)

// A change is what this release does with a reference that a running Pod has as text.
type change string

const (
	nowRefused  change = "the start will be refused for"
	nowDenied   change = "Pods keep coming, but a new workload will be denied for"
	nowResolved change = "a secret will be read, and needs its grant, for"
)

// findChanges compares the findings on the running Pods with those on their replacements.
func (e *exam) findChanges(ctx context.Context, all contents, now []analyze.Finding) (map[change][]string, error) {
	isText := map[string]bool{}
	for _, f := range now {
		isText[placeOf(f)] = isText[placeOf(f)] || f.Container != "" && f.Status == diag.Error
	}
	changes := map[change][]string{}
	for _, auto := range []bool{false, true} {
		selects := !e.platform.IsBefore(register.SinceSelection)
		o := analyze.Options{AllowSkipped: true, Injection: e.Injection, Replaced: true, Auto: auto, Selects: selects}
		next, err := all.check(ctx, o, func(item kube.Item) bool {
			return all.isAuto(item.Namespace) == auto && (item.Kind != "Pod" || e.sends(all.labels[item.Namespace], item.Metadata.Labels))
		})
		if err != nil {
			return nil, err
		}
		for _, f := range next {
			if c := changeOf(f); c != "" && (isText[placeOf(f)] || f.Container == "" && c == nowDenied) {
				changes[c] = append(changes[c], placeOf(f))
			}
		}
	}
	return changes, nil
}

// changeOf is empty for a reference that the replacement gets as text too.
func changeOf(next analyze.Finding) change {
	switch {
	case next.Status != diag.Error && next.Reference != "" && next.Code != diag.FileNotResolved:
		return nowResolved
	case next.Code == diag.ReferenceEmbedded && next.Source == "", next.Code == diag.FileNotResolved && next.Container == "":
		return nowDenied
	case next.Code == diag.ReferenceStray || strings.HasPrefix(next.Problem, analyze.RefusedStart):
		return nowRefused
	}
	return ""
}

// placeOf returns where a Pod has a finding's reference: shop/Pod/web, container app, DB.
func placeOf(f analyze.Finding) string {
	if f.Container == "" {
		return f.Namespace + "/" + f.Object
	}
	return f.Namespace + "/" + f.Object + ", container " + f.Container + ", " + cmp.Or(f.Variable, f.Part, f.File)
}

func (e *exam) replacementsAreAlike() *Result {
	if len(e.changes) == 0 {
		return nil
	}
	cause := "these Pods have references as text, which this release treats differently"
	for _, c := range []change{nowRefused, nowDenied, nowResolved} {
		if len(e.changes[c]) > 0 {
			cause += "\n" + string(c) + ":\n  " + strings.ReplaceAll(listedUpTo(math.MaxInt, e.changes[c]), "\n", "\n  ")
		}
	}
	return warn(diag.ReplacementsDiffer, cause, "give their manifests to keyferry check, which prints each fix and grant; "+
		"CHANGELOG.md says how to keep a reference as text")
}

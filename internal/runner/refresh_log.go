package runner

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/resolve"
)

func (r *refresher) say(text string) { r.call.log.say(diag.Printable(text)) }

func (r *refresher) logVersions(before, after resolve.Secrets) {
	var lines []string
	for secret, now := range after {
		switch old, known := before[secret]; {
		case known && old.Version != now.Version:
			lines = append(lines, fmt.Sprintf("%s changed from version %s to %s", secret, versionOf(old), versionOf(now)))
		case known && !bytes.Equal(old.Data, now.Data):
			lines = append(lines, fmt.Sprintf("%s changed within version %s", secret, versionOf(now)))
		}
	}
	slices.Sort(lines)
	for _, line := range lines {
		r.say(line)
	}
}

func (r *refresher) logUnchangeable(names []string) {
	if len(names) > 0 {
		list := strings.Join(names, ", ")
		r.say(diag.Warningf(diag.RestartNeeded, "the app keeps its old %s until the container restarts", list).Message())
	}
}

// report writes one line when refreshes begin to fail or fail in a new way, and one when they work again.
func (r *refresher) report(problems diag.List) {
	failure, outcome := "", "succeeded"
	if len(problems) > 0 {
		first := slices.MinFunc(problems, func(a, b diag.Diagnostic) int {
			return cmp.Compare(shortPlace(a.Location), shortPlace(b.Location))
		})
		place := shortPlace(first.Location)
		detail := strings.TrimPrefix(place+": "+first.Message(), ": ")
		detail = strings.Join(strings.Fields(detail), " ") // on one line
		failure, outcome = place+string(first.Code), "failed: "+detail
		if failure != r.failure {
			r.say(fmt.Sprintf("a refresh failed, so the files that it concerns stay as they are [%s]: %s", diag.RefreshFailed, detail))
		}
	} else if r.failure != "" {
		r.say("refreshes work again")
	}
	r.failure = failure
	r.outcome = fmt.Sprintf("\nThe last refresh, at %s, %s\n", time.Now().UTC().Format(time.RFC3339), outcome)
}

// changedNames lists the variables and arguments that differ. The name of a secret's field is itself secret, and is not shown.
func changedNames(last, next state) (names []string) {
	if last.output.Argv == nil {
		return nil // a follower does not know what the app started with
	}
	before, after := resolve.NewEnv(last.output.Env), resolve.NewEnv(next.output.Env)
	for _, entry := range slices.Concat(last.output.Env, next.output.Env) {
		name, _, _ := strings.Cut(entry, "=")
		if before.Has(name) == after.Has(name) && before.Get(name) == after.Get(name) {
			continue
		}
		if !next.plan.HasVariable(name) {
			name = "fields"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	if !slices.Equal(last.output.Argv, next.output.Argv) || !slices.Equal(last.output.ScriptEnv, next.output.ScriptEnv) {
		names = append(names, "arguments")
	}
	return slices.Compact(names)
}

package runner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/resolve"
)

func versionOf(r resolve.Result) string { return diag.Printable(cmp.Or(r.Version, "none")) }

// rowOf returns a line of keyferry-runner status. had is what the app has at the place, and now what a restart would give it.
func rowOf(use resolve.Use, had, now resolve.Result) string {
	version := versionOf(had)
	switch {
	case version != versionOf(now):
		version += " (" + versionOf(now) + " after a restart)"
	case now.KeptFor != nil:
		version += " (kept from before the restart)"
	}
	return shortPlace(use.At) + "\t" + use.Secret.String() + "\t" + version + "\n"
}

// noteFiles records the versions in the mounts and the destinations that are current. The others keep their rows.
func (a *app) noteFiles(next state, current map[string]bool) {
	if a.fileRows == nil {
		a.fileRows = map[string][]string{}
	}
	maps.DeleteFunc(a.fileRows, func(target string, _ []string) bool { return current[target] })
	for _, use := range next.plan.Uses() {
		if result := next.secrets[use.Secret]; current[use.Target] {
			a.fileRows[use.Target] = append(a.fileRows[use.Target], rowOf(use, result, result))
		}
	}
}

// status returns the version that the app has at each place. Its variables are as it started.
func (a *app) status() string {
	rows := slices.Concat(slices.Collect(maps.Values(a.fileRows))...)
	for _, use := range a.current.plan.Uses() {
		if had, known := a.startedWith[use.Secret]; known && !use.InFile() {
			rows = append(rows, rowOf(use, had, a.current.secrets[use.Secret]))
		}
	}
	if len(rows) == 0 {
		return ""
	}
	slices.Sort(rows)
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "PLACE\tSECRET\tVERSION\n", strings.Join(slices.Compact(rows), ""))
	_ = table.Flush() // a Builder takes all
	return b.String()
}

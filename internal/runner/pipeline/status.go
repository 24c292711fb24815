package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/runner/report"
)

// SaveStatus records the version that the app has at each place, and a note. Its variables are as it started; its files are current.
func (p *Pipeline) SaveStatus(note string) {
	var rows []string
	for _, use := range p.Current.Plan.Uses() {
		version := VersionOf(p.Current.Secrets[use.Secret])
		if had, known := p.startedWith[use.Secret]; known && !use.InFile() && VersionOf(had) != version {
			version = VersionOf(had) + " (" + version + " after a restart)"
		}
		rows = append(rows, report.Place(use.At)+"\t"+use.Secret.String()+"\t"+version+"\n")
	}
	slices.Sort(rows)

	var b strings.Builder
	if len(rows) > 0 {
		table := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
		fmt.Fprint(table, "PLACE\tSECRET\tVERSION\n", strings.Join(slices.Compact(rows), ""))
		_ = table.Flush() // a Builder takes all
	}
	p.Recorder.SaveStatus(b.String() + note)
}

// VersionOf returns a result's version as the runner prints it.
func VersionOf(r resolve.Result) string { return diag.Printable(cmp.Or(r.Version, "none")) }

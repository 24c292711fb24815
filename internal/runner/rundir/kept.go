package rundir

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/reference"
	"github.com/keyferry/keyferry/internal/resolve"
)

// Kept are a container's last values, with which it can start again while the store does not answer.
type Kept struct {
	Secrets resolve.Secrets
	// CausedRestart says that the runner has stopped the app so that it gets these.
	CausedRestart bool
	// Copies has the numbers of the copies that the app has run on, and that hold no secret but these.
	Copies map[int]bool
}

// Has reports whether a secret was kept, with its value or as an optional one that was not found.
func (k Kept) Has(secret reference.Secret) bool {
	_, found := k.Secrets[secret]
	return found
}

type keptRecord struct {
	Values        []keptValue
	CausedRestart bool
	Copies        map[int]bool
}

type keptValue struct {
	Secret   reference.Secret
	Version  string
	Data     []byte
	NotFound bool
}

// Kept returns what Keep last recorded.
func (d Dir) Kept() Kept {
	var record keptRecord
	if json.Unmarshal([]byte(d.read(keptFile)), &record) != nil {
		return Kept{}
	}
	kept := Kept{Secrets: resolve.Secrets{}, CausedRestart: record.CausedRestart, Copies: record.Copies}
	for _, v := range record.Values {
		result := resolve.Result{Data: v.Data, Version: v.Version}
		if v.NotFound {
			result.Err = diag.Errorf(diag.SecretNotFound, "it was not found when the store last answered")
		}
		kept.Secrets[v.Secret] = result
	}
	return kept
}

// maxKept bounds what keeping adds to the container's memory. It is twice what a Secret holds.
const maxKept = 2 << 20

// Keep records the values. If it cannot, nothing stays: a restart must not go back to older ones.
func (d Dir) Keep(kept Kept) {
	record, size := keptRecord{CausedRestart: kept.CausedRestart, Copies: kept.Copies}, 0
	for secret, result := range kept.Secrets {
		if size += len(result.Data); size > maxKept {
			d.Forget()
			return
		}
		if notFound := diag.Is(result.Err, diag.SecretNotFound); result.Err == nil || notFound {
			record.Values = append(record.Values, keptValue{secret, result.Version, result.Data, notFound})
		}
	}
	slices.SortFunc(record.Values, func(a, b keptValue) int { return strings.Compare(a.Secret.String(), b.Secret.String()) })
	text, _ := json.Marshal(record)
	if len(record.Values)+len(record.Copies) == 0 || d.read(keptFile) != string(text) && d.write(keptFile, string(text), 0o600) != nil {
		d.Forget()
	}
}

// Forget erases the kept values.
func (d Dir) Forget() {
	if d != "" {
		_ = os.Remove(string(d) + keptFile) // there may be none
	}
}

package webhook

import (
	"bytes"
	"os"
	"runtime/debug"
)

// softMemoryLimit makes the collector run before garbage doubles the heap of a heavy review. Ordinary load stays far below it.
const softMemoryLimit = 90 << 20

// gcPercent lets a heap as small as ours grow to 12 MiB. With Go's default, collecting takes a fifth of the CPU.
const gcPercent = 300

// TuneCollector sets the process's soft memory limit and GC target, unless the operator has.
func TuneCollector() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

// weights are the bytes of memory that each occurrence of a text in a review may cost. TestAllocationFollowsWeight checks them.
var weights = []struct {
	text  []byte
	bytes int64
}{
	{[]byte("{"), 300},  // an env entry or a mount, and its analysis
	{[]byte(","), 100},  // an argument
	{[]byte("/"), 50},   // a directory of a volume
	{[]byte("$("), 300}, // a $(VAR), and the marks that a helper puts around it
	{[]byte("%"), 100},  // a reference that is percent-encoded
	// A container, and its patch. These end "image" and "command"; a search is faster from a rare letter.
	{[]byte(`ge"`), 8000},
	{[]byte(`mand"`), 8000},
	// The same, as JSON can escape them.
	{[]byte(`\u002`), 300},
	{[]byte(`\u006`), 8000},
}

// weigh estimates the memory that a review needs.
func weigh(body []byte) int64 {
	weight := 3 * int64(len(body))
	for _, w := range weights {
		weight += w.bytes * int64(bytes.Count(body, w.text))
	}
	return weight
}

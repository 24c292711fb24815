// Package setting reads the webhook's environment variables, for the packages that own them.
package setting

import (
	"errors"
	"fmt"
	"strings"
)

// A Reader collects the errors of many settings, so that an operator sees them all at once.
type Reader struct {
	Getenv func(name string) string
	errs   []error
}

// Read calls set with the variable's value, unless that is blank.
func (r *Reader) Read(name string, set func(value string) error) {
	if value := strings.TrimSpace(r.Getenv(name)); value != "" {
		r.Report(name, set(value))
	}
}

// ReadList is Read for a comma-separated list. The list may have no items, as "," has.
func (r *Reader) ReadList(name string, set func(items []string) error) {
	r.Read(name, func(list string) error {
		var items []string
		for item := range strings.SplitSeq(list, ",") {
			item = strings.TrimSpace(item)
			if item != "" {
				items = append(items, item)
			}
		}
		return set(items)
	})
}

// Report records what is wrong with a setting, if err is not nil.
func (r *Reader) Report(name string, err error) {
	if err != nil {
		r.errs = append(r.errs, fmt.Errorf("%s: %w", name, err))
	}
}

// Err has a line for each bad setting.
func (r *Reader) Err() error { return errors.Join(r.errs...) }

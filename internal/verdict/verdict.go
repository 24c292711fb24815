// Package verdict is how check and doctor show a result: a line, and under it the cause and the fix.
package verdict

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// A Status is the outcome of one check.
type Status string

// Only Failed makes a command exit with 1.
const (
	OK      Status = "ok"
	Warning Status = "warn"
	Failed  Status = "fail"
)

// Format returns a result's lines. The cause and the fix may be empty, or have lines of their own.
func Format(status Status, subject, cause, fix string) string {
	label := string(status)
	if status == Failed {
		label = strings.ToUpper(label)
	}
	if fix != "" {
		fix = "fix: " + fix
	}
	text := fmt.Sprintf("%-5s %s\n", label, subject)
	for line := range strings.Lines(cause + "\n" + fix) {
		if line = strings.TrimSuffix(line, "\n"); line != "" {
			text += "      " + Printable(line) + "\n"
		}
	}
	return text
}

// Printable escapes control characters, so that a name in a manifest cannot forge a line or steer the terminal.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// Package report writes the runner's messages to the container's log and its termination log.
package report

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
)

// MaxTerminationLog is what the kubelet keeps. Of a longer log it keeps the end, and the start of our message matters most.
const MaxTerminationLog = 4096

// A Log is where one runner's messages go. The zero value is for no container in particular.
type Log struct {
	Container      string
	TerminationLog string
}

// Line returns what Say writes.
func (l Log) Line(text string) string {
	if l.Container != "" {
		text = fmt.Sprintf("container %q: %s", l.Container, text)
	}
	return "keyferry: " + text + "\n"
}

// Say writes one message to stderr.
func (l Log) Say(text string) { fmt.Fprint(os.Stderr, l.Line(text)) }

// Fail reports err on stderr and in the termination log, where kubectl describe finds it. It returns exitCode.
func (l Log) Fail(exitCode int, err error) int {
	l.Say(err.Error())
	l.SetTermination(err.Error())
	return exitCode
}

// SetTermination replaces the termination message.
func (l Log) SetTermination(text string) {
	const more = "\n... kubectl logs has the rest\n"
	message := l.Line(text)
	if len(message) > MaxTerminationLog {
		message = strings.ToValidUTF8(message[:MaxTerminationLog-len(more)], "") + more
	}
	l.writeTermination(message)
}

// ClearTermination removes the termination message.
func (l Log) ClearTermination() { l.writeTermination("") }

func (l Log) writeTermination(message string) {
	// The kubelet makes the file. Outside a Pod there is none, and stderr is enough.
	file, err := os.OpenFile(cmp.Or(l.TerminationLog, contract.DefaultTerminationLog), os.O_WRONLY|os.O_TRUNC, 0)
	if err == nil {
		_, _ = file.WriteString(message)
		_ = file.Close()
	}
}

// NotStarted is the error that lists why the app cannot start. Places with the same problem share a line.
type NotStarted diag.List

func (list NotStarted) Error() string {
	// The kubelet hands variables over in no fixed order.
	sorted := slices.SortedFunc(slices.Values(list), func(a, b diag.Diagnostic) int {
		return cmp.Or(cmp.Compare(Place(a.Location), Place(b.Location)), cmp.Compare(a.Message(), b.Message()))
	})
	var messages []string
	places := map[string][]string{}
	for _, d := range slices.Compact(sorted) {
		message := d.Message()
		if places[message] == nil {
			messages = append(messages, message)
		}
		places[message] = append(places[message], Place(d.Location))
	}
	var b strings.Builder
	b.WriteString("the app was not started:")
	for _, message := range messages {
		line := strings.TrimPrefix(strings.Join(places[message], ", ")+": "+message, ": ")
		b.WriteString("\n- " + strings.ReplaceAll(line, "\n", "\n    "))
	}
	return b.String()
}

// Place is shorter than Location.String, because the termination log is small: DB (sm://shop/db), or /conf/app.ini:3.
func Place(l diag.Location) string {
	name := diag.Printable(cmp.Or(l.Variable, l.Part, l.File))
	if l.Line > 0 {
		name += ":" + strconv.Itoa(l.Line)
	}
	if l.Secret != "" {
		name += " (" + l.Secret + ")"
	}
	return name
}

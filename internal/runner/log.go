package runner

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

// maxTerminationLog is what the kubelet keeps. Of a longer log it keeps the end, and the start of our message matters most.
const maxTerminationLog = 4096

// A logger writes the runner's messages to the container's log and its termination log. The zero value names no container.
type logger struct {
	container      string
	terminationLog string
}

// line returns what say writes.
func (l logger) line(text string) string {
	if l.container != "" {
		text = fmt.Sprintf("container %q: %s", l.container, text)
	}
	return "keyferry: " + text + "\n"
}

// say writes one message to stderr.
func (l logger) say(text string) { fmt.Fprint(os.Stderr, l.line(text)) }

// fail reports err on stderr and in the termination log, where kubectl describe finds it. It returns exitCode.
func (l logger) fail(exitCode int, err error) int {
	l.say(err.Error())
	l.setTermination(err.Error())
	return exitCode
}

// setTermination replaces the termination message.
func (l logger) setTermination(text string) {
	const more = "\n... kubectl logs has the rest\n"
	message := l.line(text)
	if len(message) > maxTerminationLog {
		message = strings.ToValidUTF8(message[:maxTerminationLog-len(more)], "") + more
	}
	l.writeTermination(message)
}

func (l logger) clearTermination() { l.writeTermination("") }

func (l logger) writeTermination(message string) {
	// The kubelet makes the file. Outside a Pod there is none, and stderr is enough.
	file, err := os.OpenFile(cmp.Or(l.terminationLog, contract.DefaultTerminationLog), os.O_WRONLY|os.O_TRUNC, 0)
	if err == nil {
		_, _ = file.WriteString(message)
		_ = file.Close()
	}
}

// notStarted is the error that lists why the app cannot start. Places with the same problem share a line.
type notStarted diag.List

func (list notStarted) Error() string {
	// The kubelet hands variables over in no fixed order.
	sorted := slices.SortedFunc(slices.Values(list), func(a, b diag.Diagnostic) int {
		return cmp.Or(cmp.Compare(shortPlace(a.Location), shortPlace(b.Location)), cmp.Compare(a.Message(), b.Message()))
	})
	var messages []string
	places := map[string][]string{}
	for _, d := range slices.Compact(sorted) {
		message := d.Message()
		if places[message] == nil {
			messages = append(messages, message)
		}
		places[message] = append(places[message], shortPlace(d.Location))
	}
	var b strings.Builder
	b.WriteString("the app was not started:")
	for _, message := range messages {
		line := strings.TrimPrefix(strings.Join(places[message], ", ")+": "+message, ": ")
		b.WriteString("\n- " + strings.ReplaceAll(line, "\n", "\n    "))
	}
	return b.String()
}

// shortPlace is shorter than Location.String, because the termination log is small: DB (sm://shop/db), or /conf/app.ini:3.
func shortPlace(l diag.Location) string {
	name := diag.Printable(cmp.Or(l.Variable, l.Part, l.File))
	if l.Line > 0 {
		name += ":" + strconv.Itoa(l.Line)
	}
	if l.Secret != "" {
		name += " (" + l.Secret + ")"
	}
	return name
}

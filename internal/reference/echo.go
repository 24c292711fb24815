package reference

import (
	"slices"
	"strings"
)

// echoKind tells from an echo's target who reads its words: people (prose), a program (settings), or possibly either (lines).
// It is prose too where the reference at text[start:end] is in no echo.
func (p place) echoKind(text string, start, end int) kind {
	if !strings.Contains(text[max(p.line, start-maxContext):start], "echo ") {
		return prose
	}
	after, _, _ := strings.Cut(text[end:min(len(text), end+maxContext)], "\n")
	after, file, isRedirected := strings.Cut(strings.ToLower(after), " >")
	_, command, isPiped := strings.Cut(after, " | ")
	file = first(strings.Fields(strings.TrimLeft(file, ">")))
	switch {
	case isPiped && writesLog(command), !isPiped && (!isRedirected || isLog(file)):
		return prose
	case isPiped && mayBeLog(command), !isPiped && mayBeLog(file):
		return lines
	}
	return settings
}

// writesLog reports whether a command is logger, or tee into a log, and passes its input to no other command.
func writesLog(command string) bool {
	words := slices.DeleteFunc(strings.Fields(command), isFlag)
	isTee := len(words) > 1 && words[0] == "tee" && isLog(words[1])
	return (isTee || strings.TrimSuffix(first(words), ";") == "logger") && !slices.Contains(words, "|")
}

// isLog reports whether a file is surely a log or a standard stream.
func isLog(file string) bool {
	file = strings.Trim(file, `"';)}`)
	isStream := startsWithAny(file, []string{"&", "/dev/", "/proc/1/fd/", "/proc/self/fd/"}) &&
		!startsWithAny(file, []string{"/dev/shm/", "/dev/tcp/", "/dev/udp/"})
	names := strings.FieldsFunc(file, func(r rune) bool { return strings.ContainsRune("/${}", r) })
	return isStream || slices.ContainsFunc(names, func(name string) bool {
		hasEnding := strings.HasSuffix(name, ".log") || strings.HasSuffix(name, "_log") || strings.HasSuffix(name, "log_file")
		return hasEnding || slices.Contains([]string{"log", "logs", "logfile"}, name)
	})
}

// mayBeLog is for a target such as rotatelogs or /data/catalog. A secret must not go to the one, nor a reference's text to the other.
func mayBeLog(target string) bool {
	return strings.Contains(strings.ReplaceAll(target, "login", ""), "log") && !strings.Contains(target, "/etc/")
}

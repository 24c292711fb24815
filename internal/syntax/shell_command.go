package syntax

import (
	"path"
	"slices"
	"strings"
)

// Scripts returns the format of each argument that a shell will run, by its index.
func Scripts(argv []string) map[int]*Format {
	formats := map[int]*Format{}
	for _, call := range shellCalls(argv) {
		if call.script == 0 {
			continue
		}
		options := scriptOptions{
			variables: isShell(argv[call.shell]) && passesEnvironment(argv[:call.shell]) && !call.exportsAll,
			isBash:    path.Base(argv[call.shell]) == "bash",
		}
		fields := func(text string) []Field { return readScript(text, options) }
		formats[call.script] = &Format{Fields: fields, Elsewhere: shellElsewhere, isScript: true}
	}
	return formats
}

// Import returns what a script starts with to move each variable of its environment to the one that [Place.Expansion] was given.
// That one is not exported. It is all on the first line, so that line numbers stay, and hidden from sh -x.
func Import(from, to []string) string {
	var b strings.Builder
	for i := range from {
		b.WriteString(to[i] + "=$" + from[i] + "; ")
	}
	return "{ " + b.String() + "unset " + strings.Join(from, " ") + "; } 2>&-; "
}

func isOneOf(word string, programs ...string) bool { return slices.Contains(programs, path.Base(word)) }

func isShell(word string) bool {
	return isOneOf(word, "sh", "bash", "dash", "ash", "hush", "zsh", "ksh", "mksh", "$SHELL", "$BASH")
}

// passesEnvironment reports whether these words are only programs that run the next one with the environment which they got.
func passesEnvironment(words []string) bool {
	for i, word := range words {
		isProgram := isOneOf(word, "tini", "tini-static", "docker-init", "dumb-init", "catatonit", "busybox", "env", "gosu", "su-exec")
		isOption := slices.Contains([]string{"--", "-g", "-s", "-w", "-v", "-c", "--single-child"}, word)
		isUser := i > 0 && isOneOf(words[i-1], "gosu", "su-exec")
		isAssignment := i > 0 && strings.Contains(word, "=") && !strings.HasPrefix(word, "-")
		if !isProgram && !isOption && !isUser && !isAssignment {
			return false
		}
	}
	return true
}

// A shellCall is a shell, or a program that starts one, among a command's words.
type shellCall struct {
	shell, script int // indexes; script is 0 if there is none
	readsInput    bool
	exportsAll    bool
}

// shellCalls looks at every word, since any program may run the rest of its arguments, as an entrypoint script does.
func shellCalls(words []string) (calls []shellCall) {
	for i := 0; i < len(words); i++ {
		switch {
		case isShell(words[i]):
			calls = append(calls, readShellOptions(words, i))
		case isOneOf(words[i], "su", "runuser"):
			calls = append(calls, readCommandOption(words, i, "-s", "--shell", "-g", "--group", "-G", "--supp-group", "-w"))
		case isOneOf(words[i], "flock"):
			calls = append(calls, readCommandOption(words, i, "-w", "--wait", "--timeout", "-E", "--conflict-exit-code"))
		default:
			continue
		}
		i = max(i, calls[len(calls)-1].script)
	}
	return calls
}

// readShellOptions reads a shell's. With -c anywhere among them, the script is the first operand.
func readShellOptions(words []string, at int) shellCall {
	flags := ""
	next := at + 1
	for next < len(words) && strings.IndexAny(words[next], "-+") == 0 {
		option := words[next]
		next++
		if option == "--" || option == "-" {
			break
		}
		if option == "--rcfile" || option == "--init-file" {
			next++
		} else if !strings.HasPrefix(option, "--") {
			flags += option
			next += strings.Count(option, "o") + strings.Count(option, "O") // each takes a name
		}
	}
	next = min(next, len(words))
	call := shellCall{shell: at, exportsAll: strings.Contains(flags, "a") || slices.Contains(words[at:next], "allexport")}
	if strings.Contains(flags, "c") && next < len(words) {
		call.script = next
	}
	call.readsInput = call.script == 0 && (next == len(words) || strings.Contains(flags, "s") || words[next] == "/dev/stdin")
	return call
}

// readCommandOption finds the value of -c for a program with one operand, a user or a lock. A second operand is a command of its own.
func readCommandOption(words []string, at int, withValue ...string) shellCall {
	operands := 0
	for i := at + 1; i < len(words) && operands < 2; i++ {
		word := words[i]
		isCluster := strings.HasPrefix(word, "-") && consistsOf(word[1:], letters)
		switch {
		case strings.HasPrefix(word, "--command="):
			return shellCall{shell: at, script: i}
		case (isCluster && strings.HasSuffix(word, "c") || word == "--command" || word == "--session-command") && i+1 < len(words):
			return shellCall{shell: at, script: i + 1}
		case slices.Contains(withValue, word):
			i++
		case !strings.HasPrefix(word, "-"):
			operands++
		}
	}
	return shellCall{shell: at, readsInput: operands < 2}
}

// programAt returns the index of the first of programs that a command runs, itself or through a wrapper, or -1.
func programAt(words []string, programs ...string) int {
	wrappers := strings.Fields("exec command builtin env sudo nohup timeout sshpass gosu su-exec xargs find busybox")
	if len(words) > 0 && !isOneOf(words[0], wrappers...) {
		words = words[:1]
	}
	return slices.IndexFunc(words, func(word string) bool { return isOneOf(word, programs...) })
}

// codeAmong says which of a command's words are parsed again.
func codeAmong(words []string) []bool {
	isCode := make([]bool, len(words))
	for _, call := range shellCalls(words) {
		if call.script > 0 {
			isCode[call.script] = true
		}
	}
	// Bash evaluates an index in the names that read and unset get.
	if at := programAt(words, "eval", "trap", "alias", "ssh", "watch", "read", "unset"); at >= 0 {
		for i := at + 1; i < len(words); i++ {
			isCode[i] = true
		}
	}
	if len(words) > 1 && (isShell(words[0]) || isOneOf(words[0], ".", "source")) {
		isCode[1] = true // a script's name, or <(…) that prints one
	}
	return isCode
}

// runsInput reports whether a command runs its standard input, or saves it as a script.
func runsInput(words []string) bool {
	savesScript := programAt(words, "tee") >= 0 && slices.ContainsFunc(words, isShellFile)
	startsShell := slices.ContainsFunc(shellCalls(words), func(call shellCall) bool { return call.readsInput })
	return savesScript || startsShell || programAt(words, "ssh", ".", "source") >= 0
}

// inSubstitution refuses what has a meaning in the s/…/…/ that a word gives to sed or perl. It returns nil for perl's other words.
func inSubstitution(program, word string) Escape {
	delimiters := slices.DeleteFunc(strings.Split("/|#,:;@!%~^+=_?", ""), func(delimiter string) bool {
		parts := strings.Split(word, "s"+delimiter)
		startsCommand := func(before string) bool { return before == "-e" || strings.TrimRight(before, letters+"_") == before }
		return !slices.ContainsFunc(parts[:len(parts)-1], startsCommand) || strings.Count(word, delimiter) < 3
	})
	if program == "perl" && len(delimiters) == 0 {
		return nil
	}
	special := strings.Join(delimiters, "") + map[string]string{"sed": `\&`, "perl": `\$@`}[program]
	return without(special+"\n", Refusal{
		"the secret has a line break or one of " + special + ", which " + program + " would take for its own syntax",
		"write the reference in the file that is being edited, and mount that file",
	})
}

func printsArguments(words []string) bool { return isOneOf(words[0], "echo", "printf", "sed", "cat") }

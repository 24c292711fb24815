package runner

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/resolve"
	"github.com/keyferry/keyferry/internal/runner/mounts"
)

// maxEnvFileBytes is all that Linux gives a process by default.
const maxEnvFileBytes = 2 << 20

// addEnvFiles adds the variables of --env-file that env lacks. Of two files, the later wins.
func addEnvFiles(env *resolve.Env, paths []string) error {
	added := resolve.NewEnv(nil)
	for _, path := range paths {
		text, err := readEnvFile(path)
		if err != nil {
			return diag.Errorf(diag.SettingInvalid, "--env-file: %v", mounts.Cause(err)).At(diag.Location{File: path})
		}
		if line, err := parseEnvFile(text, added); err != nil {
			return diag.Errorf(diag.SettingInvalid, "%v", err).At(diag.Location{File: path, Line: line})
		}
	}
	for name, value := range added.All() {
		if !env.Has(name) {
			env.Set(name, value)
		}
	}
	return nil
}

func readEnvFile(path string) (string, error) {
	f, err := os.Open(path) //nolint:gosec // the user's own
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxEnvFileBytes+1))
	if len(data) > maxEnvFileBytes {
		return "", errors.New("it is over 2 MiB")
	}
	if !bytes.Contains(data, []byte("\n")) { // its lines end in CR, if it has several
		return strings.ReplaceAll(string(data), "\r", "\n"), err
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

// parseEnvFile reads NAME=VALUE lines. The dotenv libraries would expand $(sm://…), and quote values in their errors.
func parseEnvFile(text string, into *resolve.Env) (line int, err error) {
	for line = 1; text != ""; {
		rest, err := parseEnvEntry(text, into)
		if err != nil {
			return line, err
		}
		line += strings.Count(text[:len(text)-len(rest)], "\n")
		text = rest
	}
	return 0, nil
}

// parseEnvEntry reads the entry, comment or blank line at the start of text, and returns the lines after it.
func parseEnvEntry(text string, into *resolve.Env) (rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	trimmed := strings.TrimSpace(line)
	if strings.Contains(trimmed, "\r") {
		return "", errors.New("the file has both CR and LF as line ends; save it with one kind")
	}
	if trimmed == "" || trimmed[0] == '#' {
		return rest, nil
	}
	before, _, hasValue := strings.Cut(line, "=")
	name := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(before), "export "))
	if !hasValue || name == "" || strings.ContainsAny(name, " \t\x00") {
		return "", errors.New("want NAME=VALUE")
	}
	value, rest, err := cutEnvValue(text[len(before)+len("="):])
	if err != nil {
		return "", err
	}
	if strings.Contains(value, "\x00") {
		return "", errors.New("the value holds a NUL byte")
	}
	into.Set(name, value)
	return rest, nil
}

var unescapeQuoted = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n")

// cutEnvValue returns the value at the start of text, and the lines after it. A quoted value may span lines.
func cutEnvValue(text string) (value, rest string, err error) {
	quoted := strings.TrimLeft(text, " \t")
	if quoted == "" || quoted[0] != '"' && quoted[0] != '\'' {
		value, rest, _ = strings.Cut(text, "\n")
		value, _, _ = strings.Cut(value, " #") // a # with no space before it is a reference's version
		value, _, _ = strings.Cut(value, "\t#")
		return strings.TrimSpace(value), rest, nil
	}
	for i := 1; i < len(quoted); i++ {
		if quoted[0] == '"' && quoted[i] == '\\' {
			i++
		} else if quoted[i] == quoted[0] {
			after, rest, _ := strings.Cut(quoted[i+1:], "\n")
			if after = strings.TrimSpace(after); after != "" && after[0] != '#' {
				return "", "", errors.New("text follows the value's closing quote")
			}
			if value = quoted[1:i]; quoted[0] == '"' {
				value = unescapeQuoted.Replace(value)
			}
			return value, rest, nil
		}
	}
	return "", "", errors.New("the value's quote is never closed")
}

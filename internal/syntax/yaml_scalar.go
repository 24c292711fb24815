package syntax

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// maxKeyBytes is a little under YAML's limit for a key on one line.
const maxKeyBytes = 1000

// JSONString spells a whole string, with its quotes. YAML reads it alike.
func JSONString(value string) (string, error) { return quoted(`"`, jsonEscape, `"`)(value) }

// A Spelling returns a string's raw text for a new value, which comes in parts. It may overwrite them.
type Spelling func(parts []string, isSecret func(i int) bool) (string, error)

// Quote is the Spelling between double quotes. It hides only secrets from expansion, so the author's ${VAR} beside them still expands.
func Quote(parts []string, isSecret func(int) bool) (_ string, err error) {
	size := len(`""`) // a part may be a whole document, which must not be copied again
	for i := range parts {
		if parts[i], err = jsonEscape(parts[i]); err != nil {
			return "", err
		}
		size += len(parts[i]) + len(`u0024`)*(strings.Count(parts[i], `\\`)+strings.Count(parts[i], "$")+strings.Count(parts[i], "#{"))
	}
	var b strings.Builder
	b.Grow(size)
	b.WriteByte('"')
	for i, part := range parts {
		_, _ = hiding[isSecret(i)].WriteString(&b, part)
	}
	b.WriteByte('"')
	return b.String(), nil
}

// Quote is the scalar's Spelling between double quotes.
func (s Scalar) Quote(parts []string, isSecret func(int) bool) (string, error) {
	s.style = yaml.DoubleQuotedStyle
	return s.Respell(parts, isSecret)
}

// Respell is Quote, but leaves a scalar plain or single-quoted if the new value reads back that way, even after an expansion.
func (s Scalar) Respell(parts []string, isSecret func(int) bool) (raw string, err error) {
	mayStay := s.IsPlain() || s.style == yaml.SingleQuotedStyle
	for i, part := range parts {
		mayStay = mayStay && (!isSecret(i) || isUnexpanded(part) && !strings.ContainsAny(part, `$\`))
	}
	switch {
	case mayStay && s.IsPlain() && s.position.holdsBare(strings.Join(parts, "")):
		raw = strings.Join(parts, "")
	case mayStay && !s.IsPlain() && isOneLine(strings.Join(parts, "")):
		raw = "'" + strings.ReplaceAll(strings.Join(parts, ""), "'", "''") + "'"
	default:
		raw, err = Quote(parts, isSecret)
	}
	if raw = s.before + raw + s.after; s.position.inKey && len(raw) > maxKeyBytes {
		return "", Refusal{fmt.Sprintf("a secret makes a YAML key longer than %d bytes", maxKeyBytes), "move the reference into a value"}
	}
	return raw, err
}

// isOneLine reports whether value is text that needs no escape for a line break or a control character.
func isOneLine(value string) bool {
	escaped, err := jsonEscape(value)
	return err == nil && len(escaped) == len(value)+strings.Count(value, `"`)+strings.Count(value, `\`)
}

// holdsBare reports whether a plain scalar with this value reads back as the same text.
func (p yamlPosition) holdsBare(value string) bool {
	return p.isPlainScalar(value) && !changesText(value)
}

// isPlainScalar reports whether value would be parsed as one plain scalar, whole.
func (p yamlPosition) isPlainScalar(value string) bool {
	if value == "" || !isOneLine(value) || strings.Trim(value, " ") != value {
		return false
	}
	firstWord, _, _ := strings.Cut(value, " ")
	startsWithIndicator := strings.ContainsAny(value[:1], ",[]{}#&*!|>'\"%@`") ||
		firstWord == "-" || firstWord == "?" || firstWord == "---" || firstWord == "..."
	endsEarly := strings.Contains(value, " #") || strings.Contains(value+" ", ": ")
	breaksFlow := p.inFlow && (strings.ContainsAny(value, ",[]{}?") || value[0] == ':')
	return !startsWithIndicator && !endsEarly && !breaksFlow
}

// typedScalar matches what a reader of YAML 1.1 or 1.2 takes for something other than a string.
var typedScalar = sync.OnceValue(func() *regexp.Regexp {
	const (
		word        = `~|null|true|false|y|yes|n|no|on|off|=|<<`
		based       = `0x[-+]?[\da-f]*|0[bo][-+]?[0-7]*`
		decimal     = `(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|\.inf|\.nan`
		sexagesimal = `\d+(:[0-5]?\d)+(\.\d*)?`
		timestamp   = `\d{4}-\d\d?-\d\d?((t| +)\d\d?:.*)?`
	)
	return regexp.MustCompile(`^(?i:` + word + `|[-+]?(` + based + `|` + decimal + `|` + sexagesimal + `)|` + timestamp + `)$`)
})

// changesText reports whether a reader takes a plain scalar for a value that prints differently, as with 007, 1_000 or yes.
// It is false for 5432, 1.5 and true, which an app may well want as a number or a Boolean.
func changesText(value string) bool {
	integer, _ := strconv.ParseInt(value, 10, 64)
	fraction, _ := strconv.ParseFloat(value, 64)
	isCanonical := value == "true" || value == "false" || value == strconv.FormatInt(integer, 10) ||
		strings.Contains(value, ".") && value == strconv.FormatFloat(fraction, 'f', -1, 64)
	if strings.IndexAny(value, "0123456789+-.") == 0 {
		value = strings.ReplaceAll(value, "_", "")
	}
	return !isCanonical && typedScalar().MatchString(value)
}

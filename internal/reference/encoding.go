package reference

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// An Encoding is a way to write a secret into other text. The empty one changes nothing.
type Encoding string

// The values of the option encode.
const (
	URL        Encoding = "url"
	JSON       Encoding = "json" // the inside of a double-quoted string, which also suits YAML, TOML and Python
	XML        Encoding = "xml"
	Shell      Encoding = "shell" // one whole word, quotes included
	Properties Encoding = "properties"
	Base64     Encoding = "base64"
	Raw        Encoding = "raw"
)

var encodings = []Encoding{URL, JSON, XML, Shell, Properties, Base64, Raw}

// Unquoted is for a file whose format we do not know. It changes nothing, and refuses any secret that could change that file's structure.
const Unquoted Encoding = "unquoted"

// UnquotedData is Unquoted for a JSON or YAML file that does not parse. It also refuses the punctuation of those formats.
const UnquotedData Encoding = "unquoted data"

// Apply encodes a secret. Its error says nothing of which bytes the secret has.
func (e Encoding) Apply(secret string) (string, error) {
	if (e == JSON || e == XML || e == Properties) && !utf8.ValidString(secret) {
		return "", errors.New("the secret is not UTF-8 text, so this format cannot hold it")
	}
	switch e {
	case URL:
		return strings.ReplaceAll(url.QueryEscape(secret), "+", "%20"), nil
	case JSON:
		return escape(secret, jsonEscape), nil
	case XML:
		if strings.ContainsFunc(secret, isOutsideXML) {
			return "", errors.New("the secret has a character that XML cannot hold")
		}
		return escape(secret, xmlEscape), nil
	case Shell:
		if strings.Contains(secret, "\x00") {
			return "", errors.New("the secret has a NUL byte, which a shell cannot hold")
		}
		return "'" + strings.ReplaceAll(secret, "'", `'\''`) + "'", nil
	case Properties:
		return escape(secret, propertiesEscape), nil
	case Base64:
		return base64.StdEncoding.EncodeToString([]byte(secret)), nil
	case UnquotedData:
		if strings.ContainsAny(secret, ",[]{}*!|") {
			return "", errors.New("the file does not parse as JSON or YAML, so the secret cannot be quoted, and it has one of ,[]{}*!|")
		}
		return Unquoted.Apply(secret)
	case Unquoted:
		if strings.ContainsAny(secret, "\"'`\\$#;<>&") || strings.ContainsFunc(secret, isBlankOrControl) {
			return "", errors.New("the secret has white space, a control character, a quote or one of \\$#;<>&, " +
				"which could change the file's meaning")
		}
	}
	return secret, nil
}

func isOutsideXML(r rune) bool {
	return r < ' ' && !strings.ContainsRune("\t\n\r", r) || r == 0xFFFE || r == 0xFFFF
}
func isBlankOrControl(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// escape replaces each character for which with returns a sequence.
func escape(text string, with func(rune) string) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range text {
		if sequence := with(r); sequence != "" {
			b.WriteString(sequence)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// jsonEscape uses only the sequences that JSON, YAML, TOML and Python read alike. It covers
// more than encoding/json does, because YAML folds or forbids some characters that JSON allows.
func jsonEscape(r rune) string {
	switch {
	case r == '"', r == '\\':
		return `\` + string(r)
	case r == '\n':
		return `\n`
	case unicode.IsControl(r), r == '\u2028', r == '\u2029', r == '\uFEFF', r == 0xFFFE, r == 0xFFFF:
		return fmt.Sprintf(`\u%04x`, r)
	}
	return ""
}

// xmlEscape suits text and attributes. A parser would turn a literal tab or line break in an attribute into a space.
func xmlEscape(r rune) string {
	if strings.ContainsRune("&<>\"'\t\n\r\u0085\u2028", r) {
		return fmt.Sprintf("&#%d;", r)
	}
	return ""
}

// propertiesEscape writes only ASCII, because Java reads these files as Latin-1 or as UTF-8.
func propertiesEscape(r rune) (sequence string) {
	if strings.ContainsRune(`\ =:#!`, r) {
		return `\` + string(r)
	}
	if r < ' ' || r > '~' {
		for _, unit := range utf16.AppendRune(nil, r) {
			sequence += fmt.Sprintf(`\u%04x`, unit)
		}
	}
	return sequence
}

// DecodeBase64 reads either alphabet, with or without padding and line breaks.
func DecodeBase64(text string) ([]byte, bool) {
	text = strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(strings.TrimSpace(text), "=\r\n"))
	data, err := base64.RawStdEncoding.DecodeString(text)
	return data, err == nil
}

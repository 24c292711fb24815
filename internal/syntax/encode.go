package syntax

import (
	"encoding/base64"

	"github.com/keyferry/keyferry/internal/reference"
)

// Encoder returns what the option encode does where no text surrounds the secret.
// The encodings here are context-free: they do the same in any text.
func Encoder(encoding reference.Encoding) Escape {
	switch encoding {
	case "", reference.Raw:
		return exact
	case reference.URL:
		return percentEncode
	case reference.JSON:
		return jsonEscape
	case reference.XML:
		return xmlEscape
	case reference.Shell:
		return shellWord
	case reference.Properties:
		return propertiesEscape
	case reference.Base64:
		return func(secret string) (string, error) { return base64.StdEncoding.EncodeToString([]byte(secret)), nil }
	default:
		return only(isPlain, Refusal{"encode=" + string(encoding) + " names the format of the text around a reference, and there is none",
			"write the reference inside that text, as $(…)"})
	}
}

// isForText reports whether a context-free encoding is for the text around a value. A URL in that value still needs its own.
func isForText(encoding reference.Encoding) bool {
	return encoding == reference.JSON || encoding == reference.XML || encoding == reference.Shell || encoding == reference.Properties
}

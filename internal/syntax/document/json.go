package document

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/keyferry/keyferry/internal/reference"
)

// jsonStrings returns the strings that have references, and false if content[start:] is not JSON.
func jsonStrings(content string, start int) (regions []region, parses bool) {
	if !utf8.ValidString(content) || !json.Valid([]byte(content[start:])) {
		return nil, false
	}
	decoder := json.NewDecoder(strings.NewReader(content[start:]))
	decoder.UseNumber() // a number may be too large for a float64
	for {
		from := start + int(decoder.InputOffset())
		token, err := decoder.Token()
		if err != nil {
			return regions, errors.Is(err, io.EOF)
		}
		value, _ := token.(string)
		if matches := reference.FindInFile(value); matches != nil {
			// Only white space, a comma or a colon comes between the last token and this one's opening quote.
			quote := from + strings.IndexByte(content[from:], '"')
			r := region{start: quote, end: start + int(decoder.InputOffset()), text: value, matches: matches}
			regions = append(regions, quotedString(content, r)...)
		}
	}
}

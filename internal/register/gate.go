package register

import (
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/keyferry/keyferry/internal/contract"
)

// Once a mutating policy has matched, the API server copies the object and compares it byte by byte, even if the patch is empty.
// A Secret's write then takes ten times as long. So the label policy matches only an object with the label, or with a scan's hint.

// Up to maxHinted characters of base64, every hint fits CEL's cost limit. Beyond that, only the usual spellings are looked for.
const maxHinted = 150_000

func labelGate() registrationv1.MatchCondition {
	var usual []string
	for _, f := range families() {
		for offset := range 3 {
			usual = append(usual, f.usualHint(offset))
		}
	}
	const expression = `has(object.metadata.labels) && '%s' in object.metadata.labels ||
[%s].exists(data, data.exists(key,
  [string(data[key]).lowerAscii()].exists(text, %s.exists(hint, text.contains(hint))))) ||
[%s].exists(data, data.map(key, size(data[key])).sum() > %d ?
  data.exists(key, %s.exists(hint, string(data[key]).contains(hint))) :
  data.exists(key, [string(data[key])].exists(text,
    text.matches(r'%s'))))`
	return registrationv1.MatchCondition{Name: "may-change", Expression: fmt.Sprintf(expression, contract.ReferencesLabel,
		plainData, celList(plainHints(families()...)), encodedData, maxHinted, celList(usual),
		strings.Join(encodedHints(), "') ||\n    text.matches(r'"))}
}

// usualHint returns the base64 characters that the end of a lower-case scheme, such as m://, has at an offset.
// CEL charges twice as much for a hint of over ten characters.
func (f family) usualHint(offset int) string {
	p := placed{strings.Split(f.name[max(1, len(f.name)-3):]+"://", ""), offset}
	return p.chars(p.firstWholeChar(0), p.firstChar(len(p.bytePattern)))
}

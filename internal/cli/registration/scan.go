package registration

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
)

// The guard scans data in two steps, because of CEL's cost limit: an expression that reads 1 MiB can afford
// a regular expression of only 28 characters. A short one cuts out a window around each likely place.
// The exact one, which tells sm:// from ssm:// and from Spring's ${sm://, then reads only the windows.

const (
	alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	// A percent-encoded reference may follow a hex digit, as in %3Asm%3A%2F%2F.
	notHexLetters = "ghijklmnopqrstuvwxyzGHIJKLMNOPQRSTUVWXYZ"

	// maxWindows bounds the second step, for each scheme and each of base64's three alignments.
	maxWindows = 200
)

// A scan is what one policy looks for.
type scan struct {
	// notAfter has the punctuation that cannot come before a reference, and encodedNotAfter the same for a percent-encoded one.
	notAfter, encodedNotAfter string
	// orStart is "^|" to include a reference that starts its value, and else empty.
	orStart string
}

var (
	anyReference = scan{notAfter: "{", orStart: "^|"}
	// embeddedReference leaves out those that need nothing more in an auto namespace. The 8 is that of %28, an encoded bracket.
	embeddedReference = scan{notAfter: "{(", encodedNotAfter: "(8"}
)

// variables are a policy's, in order. The API server evaluates one only when it is used.
type variables []registrationv1.Variable

// add declares a variable, and returns the expression that reads it.
func (v *variables) add(name, format string, args ...any) string {
	*v = append(*v, registrationv1.Variable{Name: name, Expression: fmt.Sprintf(format, args...)})
	return "variables." + name
}

// find declares the first step, and returns the expression for the second.
func (v *variables) find(name, text, window, exact string) string {
	windows := v.add(name, "variables.%s.findAll(r'%s', %d)", text, window, maxWindows)
	return fmt.Sprintf("%s.filter(window, window.matches(r'%s'))", windows, exact)
}

// expressions returns the policy's variables and its validation. The last variable, keys, lists the keys that fail it.
func (s scan) expressions() (v variables, validation string) {
	v.add("plain", `request.kind.kind == 'ConfigMap' && has(object.data) ? dyn(object.data) : {}`)
	v.add("encoded", `request.kind.kind == 'Secret' ? (has(object.data) ? dyn(object.data) : {}) :
has(dyn(object).binaryData) ? dyn(object).binaryData : {}`)
	// No window reaches across these separators.
	v.add("plainText", `variables.plain.map(key, string(variables.plain[key])).join('\n\x00')`)
	v.add("encodedText", `variables.encoded.map(key, string(variables.encoded[key])).join('\n')`)

	found := []string{s.findInPlain(&v)}
	for _, f := range families() {
		found = append(found, s.findInBase64(&v, f))
	}

	// The API server scans again for the message, within the same budget. So in a
	// large object, it looks only for the first match, and in base64 only for the first family.
	v.add("length", "size(variables.plainText) + size(variables.encodedText) + 10 * (size(variables.plain) + size(variables.encoded))")
	v.add("matches", "variables.length < 700000 ? %s : %s", strings.Join(found, " + "), strings.Join(found[:2], " + "))
	v.add("shown", "variables.length * size(variables.matches) < 200000 ? variables.matches : [variables.matches[0]]")
	v.add("keys", `variables.plain.filter(key, variables.shown.exists(window, variables.plain[key].contains(window))) +
variables.encoded.filter(key, variables.shown.exists(window, variables.encoded[key].contains(window)))`)
	return v, "size(" + strings.Join(found, ") + size(") + ") == 0"
}

func (s scan) findInPlain(v *variables) string {
	var names []string
	for _, f := range families() {
		names = append(names, "."+f.name[1:]) // shorter than a class of its initials
	}
	window := `(?i)[^\0]?(` + strings.Join(names, "|") + `)[:%][/3].?.?`
	exact := fmt.Sprintf(`(?i)(%[1]s[^a-z0-9%[2]s])%[4]s://[a-z0-9$]|(%[1]s[^g-z%[3]s])%[4]s%%3a%%`,
		s.orStart, s.notAfter, s.encodedNotAfter, eachScheme(schemeName))
	return v.add("inPlain", "%s", v.find("plainWindows", "plainText", window, exact))
}

func (s scan) findInBase64(v *variables, f family) string {
	// A window is found by a few characters that are rare in other text: those for the m:/ of sm://. A longer
	// name has three letters to spare, the gla of berglas, and so avoids the s:/ of https://.
	start, chars := len(f.name), 4
	if len(f.name) > 3 {
		start, chars = len(f.name)-3, 3
	}
	var found []string
	for offset := range 3 {
		between := func(before string, after ...string) placed {
			return placed{slices.Concat(bytePattern{before}, f.pattern, after), offset}
		}
		window := between(anyByte, ":%", "/3", "/Aa", anyByte).window(start, chars)
		plain := between(except(alphanumeric+s.notAfter), ":", "/", "/", alphanumeric+"$").expression(s.orStart)
		encoded := between(except(notHexLetters+s.encodedNotAfter), "%", "3", "Aa", "%").expression(s.orStart)
		found = append(found, v.find(fmt.Sprint(f.name, "Windows", offset), "encodedText", window, plain+"|"+encoded))
	}
	return v.add(f.name, "%s", strings.Join(found, " +\n"))
}

// Package secrettest makes secrets that would break any format into which they were written unescaped.
package secrettest

import (
	"math/rand/v2"
	"strings"
)

var fragments = []string{
	`"`, "'", "`", `\`, `\n`, " ", "\t", "\n", "\r", "\r\n", "\x00", "\x1b", "\x7f", "\u0085", "\u00a0", "\u2028", "\uFEFF", "\uFFFE", "é",
	"😀",
	"#", " #", ": ", "- ", "---", "[", "}", ",", "&", "*", "!", "|", "<", "]]>", "%", "%41", "@", "/", "?", "+", "=", ";", ":",
	"$", "$(sm://p/other)", "sm://p/other", "$$", "null", "yes", "1e3", "a",
}

// Text returns a secret that is valid UTF-8.
func Text(r *rand.Rand) string {
	var b strings.Builder
	for range r.IntN(7) {
		if r.IntN(8) == 0 {
			b.WriteRune(r.Int32N(0x11000))
		} else {
			b.WriteString(fragments[r.IntN(len(fragments))])
		}
	}
	return b.String()
}

// Bytes returns a secret that may not be text.
func Bytes(r *rand.Rand) string { return Text(r) + string([]byte{byte(r.Uint32())}) + Text(r) } //nolint:gosec // any byte will do

// Password returns 24 characters from the default set of Terraform's random_password.
func Password(r *rand.Rand) string {
	const set = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!@#$%&*()-_=+[]{}<>:?"
	password := make([]byte, 24)
	for i := range password {
		password[i] = set[r.IntN(len(set))]
	}
	return string(password)
}

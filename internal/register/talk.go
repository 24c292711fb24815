package register

import (
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
)

// The policies, except the writer's, take a second look at what the scan has found, and pass over talk:
// text that only talks of a reference.
// Package reference knows more such text than these expressions do. test/conformance proves that they never pass over a value.
const (
	lineComment     = `^[ \t]*(#([^d\n]|d[^e\n])|;|// |-- ).*\n` // not #define
	trailingComment = `^([^\n"\x27\x60<:%]|: )*[ \t]# .*\n`      // with no quote or scheme before it
	berglasArgument = `(^|[\s/("\x27\x60])berglas( -[\w=-]+)* ({{commands}})( [\w=./-]+)* ["\x27]?{{scheme}}`
	inSentence      = `(^|[\s"])(?i:{{words}}) {{scheme}}[\w/#-]+(,? [a-z]+[\s.,"]|\.[\s"])`
	placeholder     = `(^|[\s"])[A-Z][a-z]+ {{scheme}}[A-Z][A-Z_/]+ [a-z]+[\s.,"]`
)

// The second look fits CEL's cost limit up to these sizes. Beyond them, what the scan has found stands.
const (
	maxLines   = 20_000 // characters, in the lines that have a scheme
	maxDecoded = 20_000 // characters of base64
)

// addSecondLook returns the expression that says whether any of what the scan has found is more than talk.
func (s *scan) addSecondLook() string {
	talk := strings.Join([]string{lineComment, trailingComment, berglasArgument, inSentence, placeholder}, "|")
	talk = "(?m)" + strings.NewReplacer(
		"{{scheme}}", eachScheme(schemeName)+"://",
		"{{commands}}", strings.Join(reference.BerglasCommands, "|"),
		"{{words}}", strings.Join(reference.SentenceWords, "|"),
	).Replace(talk)

	const values = `variables.encodedText.replace('\n', 'CgoK')` // three line feeds
	texts := "[" + s.add("decoded", `variables.inBase64 ? %s.replace('\x00', '\n') : ''`, decoded(values)) + "]"
	if s.hasPlain {
		texts = s.add("lines", "variables.plainText.findAll(r'.*%s.*')", anyMention()) + " + " + texts
	}
	text := s.add("text", `(%s).join('\n')%s + '\n'`, texts, plainSlashes)
	// A match of talk starts before the reference in it, so findAll returns the talk and not that reference.
	// A comment's match ends in a line feed, so the piece ;sm:// of a;sm:// is not taken for a comment.
	pieces := s.add("pieces", "%s.findAll(r'%s|%s')", text, talk, referenceIn("", encodedInFull))
	return s.add("isMoreThanTalk", `variables.inBase64 && size(variables.encodedText) > %d || size(%s) > %d ||
%s.exists(piece, !piece.matches(r'%s'))`, maxDecoded, text, maxLines, pieces, talk)
}

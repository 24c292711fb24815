package register

import "strings"

// The guard takes a second look at what the scan has found, and passes over text that only talks of a reference.
// The grammar knows more such text than these expressions do. test/conformance checks that they take no value for it.
const (
	lineComment     = `^[ \t]*(#([^d\n]|d[^e\n])|;|// |-- ).*\n` // not #define
	trailingComment = `^([^\n"\x27\x60<:%]|: )*[ \t]# .*\n`      // with no quote or scheme before it
	berglasArgument = `(^|[\s/("\x27\x60])berglas( -[\w=-]+)* (access|create|delete|edit|grant|list|revoke|update)` +
		`( [\w=./-]+)* ["\x27]?{{scheme}}`
	inSentence = `(^|[\s"])(?i:the|an|that|this|is|are|was|has|have|its|your|our|see) {{scheme}}[\w/#-]+` +
		`(,? [a-z]+[\s.,"]|\.[\s"])`
	placeholder = `(^|[\s"])[A-Z][a-z]+ {{scheme}}[A-Z][A-Z_/]+ [a-z]+[\s.,"]`
)

// The second look fits CEL's cost limit up to these sizes. Beyond them, what the scan has found stands.
const (
	maxLines   = 20_000 // characters, in the lines that have a scheme
	maxDecoded = 20_000 // characters of base64
)

// addSecondLook returns the expression that says whether any of what the scan has found is more than talk.
func (s *scan) addSecondLook() string {
	talk := strings.Join([]string{lineComment, trailingComment, berglasArgument, inSentence, placeholder}, "|")
	talk = "(?m)" + strings.ReplaceAll(talk, "{{scheme}}", eachScheme(schemeName)+"://")

	lines := s.add("lines", "variables.plainText.findAll(r'.*%s.*')", anyMention())
	const values = `variables.encodedText.replace('\n', 'CgoK')` // three line feeds
	text := s.add("decoded", `%s ? %s.replace('\x00', '\n') : ''`, s.inBase64, decoded(values))
	text = s.add("text", `(%s + [%s]).join('\n') + '\n'`, lines, text)
	// Talk starts before the reference that it holds, so it is the piece that is found. A comment's line feed tells it from a;sm://.
	pieces := s.add("pieces", "%s.findAll(r'%s|%s')", text, talk, referenceIn(encodedInFull))
	return s.add("isMoreThanTalk", `%s && size(variables.encodedText) > %d || size(%s) > %d ||
%s.exists(piece, !piece.matches(r'%s'))`, s.inBase64, maxDecoded, text, maxLines, pieces, talk)
}

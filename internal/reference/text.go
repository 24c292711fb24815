package reference

import (
	"path"
	"slices"
	"strings"
)

// A Text says what kind of text is searched. That decides what a comment is, and how readily words are taken for a sentence.
// The zero value is a config file of unknown format.
type Text struct {
	overall   kind
	comments  *comments // nil if the format is not known
	isMessage bool      // it is for people, so only a reference that is all of it is a value
}

type kind int

const (
	settings kind = iota // a config file or a script. Its lines are words too, so a sentence in it must read as English.
	lines                // a string of several lines, which may be either
	prose                // a string of one line, the text of an element or an echo, or a text file
)

// comments are the marks that start a comment in a format.
type comments struct {
	leading  []string // at the start of a line
	trailing []string // there too, and after a blank or a semicolon
	block    bool     // /* */
	markup   bool     // <!-- -->
}

var (
	// Most of these need a space, since // may start an .npmrc's setting, -- a flag and # a colour.
	usualComments = comments{
		leading: []string{"#", ";", "/// ", "-- ", "% ", "%% "}, trailing: []string{"# ", "// "}, block: true, markup: true,
	}

	noComments    = &comments{}
	hashComments  = &comments{trailing: []string{"#"}}
	slashComments = &comments{trailing: []string{"//"}, block: true}
	mixedComments = &comments{trailing: []string{"//", "#"}, block: true}

	commentsByExtension = map[string]*comments{
		".sh": hashComments, ".py": hashComments, ".rb": hashComments, ".toml": hashComments, ".env": hashComments,
		".js": slashComments, ".jsonc": slashComments,
		".json": mixedComments, ".php": mixedComments, ".hcl": mixedComments, ".tf": mixedComments,
		".ini":        {leading: []string{"#", ";"}, trailing: []string{"# ", "; "}},
		".cnf":        {leading: []string{";"}, trailing: []string{"#"}},
		".properties": {leading: []string{"#", "!"}},
		".sql":        {trailing: []string{"--", "# "}, block: true},
		".lua":        {trailing: []string{"--"}},
	}

	// messageKeys name the strings that alerts and dashboards show to people.
	messageKeys = []string{"description", "summary", "message", "title", "help", "comment", "_comment"}
)

// AnyText is for a search that must miss nothing, in whichever format the text turns out to be.
var AnyText = Text{comments: noComments}

// FileText returns the Text of a file. The first of its names that has an extension tells.
func FileText(names ...string) Text {
	for _, name := range names {
		switch extension := strings.ToLower(path.Ext(name)); extension {
		case "":
		case ".txt", ".html", ".htm":
			return Text{overall: prose}
		default:
			return Text{comments: commentsByExtension[extension]}
		}
	}
	return Text{}
}

// StringText returns the Text of a variable's value, or of a string that a file's parser has decoded.
func StringText(value string) Text {
	if strings.Contains(strings.TrimSpace(value), "\n") {
		return Text{overall: lines}
	}
	return Text{overall: prose, comments: noComments}
}

// KeyedText is StringText for a string under a key, which may be a file's name. hasFormat says that the string is in a known one.
func KeyedText(key, value string, hasFormat bool) Text {
	t := StringText(value)
	switch {
	case !hasFormat && slices.Contains(messageKeys, strings.ToLower(key)):
		t.overall, t.isMessage = prose, true
	case t.overall == lines && (hasFormat || path.Ext(key) != ""):
		return FileText(key)
	}
	return t
}

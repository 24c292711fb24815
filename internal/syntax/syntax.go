// Package syntax writes a secret into a text so that the text's own reader gets it back exactly.
//
// Each format is one file, which lists the fields of a text and says how to escape a secret in each. [Places] then
// composes the layers. For the secret p@ss" in a Redis file:
//
//	replicaof-url "redis://:$(sm://shop/db)@db"   the field is the quoted string, and its value is a URL
//	replicaof-url "redis://:p%40ss%22@db"         so the secret is percent-encoded, and then escaped for the quotes
//
// A secret that a reader could misread is refused. The place is chosen from the author's text alone, before any secret is read.
package syntax

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
)

// An Escape spells a secret, or returns a [Refusal].
type Escape func(secret string) (string, error)

// A Refusal says why a place cannot hold a secret, and gives one way out. It quotes nothing of the secret.
type Refusal struct{ Cause, Fix string }

func (r Refusal) Error() string { return r.Cause }

// A Format is a syntax that a text may have.
type Format struct {
	// Name is the value of the option encode that chooses it, if there is one.
	Name reference.Encoding
	// Files are the patterns of its usual names, in lower case. In DIR/PATTERN, DIR is a part of any directory's name.
	Files []string
	// Fits, if it is set, must accept the content of a file with such a name. Other programs' files may have the same names.
	Fits func(content string) bool
	// Detect, if it is set, tells a file of this format whose name does not.
	Detect func(content string) bool
	// Fields returns the values in a text, in order, in linear time. Each reference in the text has been overwritten with x's.
	Fields func(text string) []Field
	// Elsewhere is for a secret outside any field, as in a comment or a key. If it is nil, only a plain secret may stand there.
	Elsewhere Escape

	isScript bool // its text is run, so it is escaped as a script whatever other format a reference names
}

// A Field is a span of a text that its reader takes as one value.
type Field struct {
	Start, End int // without any quotes
	// Escape writes a secret between the author's own bytes.
	Escape Escape

	// Rewrite, if it is set, spells the whole value with whatever quotes it needs, in place of the field and the Quotes bytes on
	// each side. It is used where the field has one reference, and the rest of it has no character with a special meaning.
	Rewrite Escape
	Quotes  int

	// Opaque says that the value is not looked into for a URL or another syntax.
	Opaque bool
	// ForJSON, if it is set, replaces encode=json, which promises the inside of a double-quoted string.
	// This field's reader would not undo all of JSON's escapes: Redis reads \u0009 as u0009, and not as a tab.
	ForJSON Escape
	// Encoded, if it is set, is applied after an encoding such as encode=json. It must leave alone what that encoding gets right.
	Encoded Escape

	// At, if it is set, returns the escapes for one hole, where they depend on the text next to it.
	At func(Hole) *Field

	syntax      *Format // of the value, if the author has named it
	expansion   string  // see [Place.Expansion]
	beforeShell Escape  // if it is set, refuses what the quotes of encode=shell would not protect here
	isShellWord bool
}

// formats lists those that a file or the option encode can have. The first whose name matches a file wins.
var formats = []*Format{
	libpq,
	jdbc,
	odbc,
	adoNet,
	pgpass,
	pgBouncer,
	mysqlExporter,
	mysql,
	nginx,
	redis,
	redisACL,
	rabbitMQ,
	nats,
	shell,
	JSON,
	YAML,
	jvmOptions,
	properties,
	xmlFile,
	toml,
	python,
	configparser,
	goINI,
	gitea,
	phpINI,
	pgBouncerINI,
	odbcINI,
	ini,
	cfg,
	dotenv,
	hocon.format("application*.conf", "reference.conf", "*.hocon"),
	supervisord.format("supervisord*.conf"),
	scheduler.format("crontab", "*.cron", "cron.d/*", "crontabs/*", "*.service"),
	perl.format("*.pl", "*.pm"),
	sql.format("*.sql", "*.cql"),
	dialect{}.format("*.php"), // or a comment could make it pass for YAML
	DetectedYAML,
	possibleYAML,
}

func named(name reference.Encoding) *Format {
	if i := slices.IndexFunc(formats, func(f *Format) bool { return f.Name == name && name != "" }); i >= 0 {
		return formats[i]
	}
	return nil
}

// byName returns the format of the first name that matches one, or nil.
func byName(content string, names []string) *Format {
	for _, name := range names {
		dir, base := path.Split(strings.ToLower(name))
		matches := func(pattern string) bool {
			within, pattern := path.Split(pattern)
			found, _ := path.Match(pattern, base)
			return found && strings.Contains(dir, strings.TrimSuffix(within, "/"))
		}
		for _, f := range formats {
			if slices.ContainsFunc(f.Files, matches) && (f.Fits == nil || f.Fits(content)) {
				return f
			}
		}
	}
	return nil
}

// byContent returns the format that a file's content alone shows, or nil.
func byContent(content string) *Format {
	for _, f := range formats {
		if f.Detect != nil && f.Detect(content) {
			return f
		}
	}
	return yamlByContent(content) // the weakest guess
}

// OfFile returns a file's format. names are what it is called.
func OfFile(content string, names ...string) *Format {
	if f := byName(content, names); f != nil {
		return f
	}
	return cmp.Or(byContent(content), unknownFile(content))
}
